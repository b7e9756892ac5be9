// Builds a site with each bundler, at its newest and its oldest version, with the plugin and without.

import url from "@rollup/plugin-url";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { BUNDLERS, OLDEST } from "./bundlers.js";
import { assertSameButForModules } from "./comparison.js";
import { large, named, PACKAGE, project, PROJECTS, small } from "./support.js";

const SITE = {
  "index.html": '<img src="./logo.png"><script type="module" src="./main.js"></script>',
  "logo.png": "picture".repeat(3000),
  "public/robots.txt": "Allow: /",
  "types.js": 'export default { ".wasm": "application/wasm", magic: "AGFzbQ" };',
  "about.js": 'import logo from "./logo.png"; export default logo;',
  "main.js": `import types from "./types.js";
    console.log(types, import("./about.js"), import("./editor.js"));`,
  "editor.js": "export default 1;",
};

const modulesFor = (importOf) => ({
  "public/served.wasm": large("public"),
  "own.wasm": large("own"),
  "node_modules/lib/index.js": `export default "${small("embedded").toString("base64")}";`,
  "editor.js": `import own from "${importOf("./own.wasm")}"; import lib from "./node_modules/lib/index.js";
    export default [own, lib];`,
});

const forRollup = () => ({ after: [url({ include: "**/*.png" })] });
const forWebpack = (root) => ({
  output: { path: join(root, "dist"), filename: "[name].[contenthash].js", publicPath: "" },
  module: { rules: [{ test: /\.(wasm|png)$/, type: "asset/resource" }] },
  // A numeric id is a hash too, of a path and its loaders.
  optimization: { minimize: false, moduleIds: "named", chunkIds: "named" },
});
const SETTINGS = {
  vite: () => ({ page: true, build: { minify: false, manifest: "manifest.json" } }),
  rollup: forRollup,
  rolldown: forRollup,
  webpack: forWebpack,
  rspack: forWebpack,
  esbuild: () => ({ loader: { ".wasm": "file", ".png": "file" }, splitting: true, format: "esm" }),
};

for (const [version, bundlers] of Object.entries({ newest: BUNDLERS, oldest: OLDEST })) {
  for (const { name, build, importOf } of Object.values(bundlers)) {
    describe(`the ${version} ${name}`, () => {
      async function buildBoth(files, sourcemap) {
        const root = project(files);
        const settings = () => ({ ...SETTINGS[name](root), sourcemap });
        const [plain, ours] = [await build(root, undefined, settings()), await build(root, {}, settings())];
        assert.deepEqual(ours.warnings, plain.warnings);
        return [plain.files, ours.files, ours.log];
      }

      test("a site without modules comes out as the same bytes", async () => {
        const [plain, ours, log] = await buildBoth(SITE, true);
        assert.deepEqual([ours, log], [plain, []]);
        assert.ok(named(ours, /\.js$/).length >= 3);
      });

      test("a site with modules differs only in those", async () => {
        for (const sourcemap of [false, true]) {
          const [plain, ours, log] = await buildBoth({ ...SITE, ...modulesFor(importOf) }, sourcemap);
          assertSameButForModules(plain, ours);
          assert.match(log.join(), name === "vite" ? /3 modules,/ : /2 modules,/);
        }
      });
    });
  }
}

test("the oldest versions are those that the package allows", () => {
  const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json")));
  const peers = Object.entries(manifestOf(PACKAGE).peerDependencies).filter(
    ([name]) => !name.includes("regcompact"),
  );
  const tested = Object.entries(OLDEST).map(([peer, { name }]) => [
    peer,
    `>=${manifestOf(join(PROJECTS, `node_modules/oldest-${name}`)).version}`,
  ]);
  assert.deepEqual(Object.fromEntries(peers), Object.fromEntries(tested));
});
