// What every plugin must do, tried with each real bundler.

import assert from "node:assert/strict";
import { readdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { describe, test } from "node:test";
import { BUNDLERS } from "./bundlers.js";
import {
  BROKEN,
  large,
  linkOf,
  MAP,
  named,
  native,
  nativeMappings,
  project,
  requireInApp,
  textOf,
  withLink,
} from "./support.js";

/** Settings with which a build has source maps, but publishes no source text. */
const PRIVATE = {
  vite: [{ sourcemap: "hidden" }, { sourcemap: true, output: { sourcemapExcludeSources: true } }],
  rollup: [{ sourcemap: "hidden" }, { sourcemap: true, output: { sourcemapExcludeSources: true } }],
  webpack: [{ devtool: "hidden-source-map" }, { devtool: "nosources-source-map" }],
  esbuild: [{ sourcemap: "external" }, { sourcemap: true, sourcesContent: false }],
};

for (const [name, { build, importOf }] of Object.entries(BUNDLERS)) {
  const appWith = (files, ...modules) =>
    project({
      "main.js": modules
        .map((path, at) => `import url${at} from "${importOf(path)}"; console.log(url${at});`)
        .join("\n"),
      ...files,
    });

  describe(name, () => {
    test("compacts each module before it is named", async () => {
      const modules = { "own.wasm": large("own"), "node_modules/lib/größe 2.wasm": large("lib") };
      const root = appWith(modules, "./own.wasm", "./node_modules/lib/größe 2.wasm");
      const { files, log, warnings } = await build(root, {});
      assert.deepEqual(warnings, []);
      assert.match(log.join(), /^[^\n]*2 modules, 43,\d+ -> 4\d,\d+ bytes \(-\d\.\d%\), gzip [^\n]*$/);

      // The names are those of a build of modules that were compacted beforehand.
      const compacted = Object.fromEntries(
        Object.entries(modules).map(([path, wasm]) => [path, native(wasm)]),
      );
      const expected = await build(appWith(compacted, "./own.wasm", "./node_modules/lib/größe 2.wasm"));
      const wasmOf = (files) => named(files, /\.wasm$/).map((name) => [name, files[name]]);
      assert.equal(wasmOf(files).length, 2);
      assert.deepEqual(wasmOf(files), wasmOf(expected.files));
      const references = (files) => textOf(files).match(/[\w-]+\.wasm["'`]/g);
      assert.deepEqual(references(files), references(expected.files));
    });

    test("a script that differs has another name", async () => {
      const root = appWith({ "a.wasm": large("a") }, "./a.wasm");
      const scripts = new Map();
      const record = async (options) => {
        const { files } = await build(root, options);
        const [name] = named(files, /\.js$/);
        assert.equal(scripts.get(name) ?? textOf(files), textOf(files), name);
        scripts.set(name, textOf(files));
      };
      for (const options of [undefined, {}, { recordProducer: true }]) await record(options);
      writeFileSync(join(root, "a.wasm"), withLink(large("a"), "a.map"));
      for (const map of [undefined, MAP, MAP.replace("private", "other")]) {
        if (map) writeFileSync(join(root, "a.map"), map);
        await record({});
      }
      // With no map the link is dropped, which gives the second build's module.
      assert.equal(new Set(scripts.values()).size, 5);
    });

    test("caches by content and options, and ignores a damaged entry", async () => {
      const root = appWith({ "a.wasm": large("a") }, "./a.wasm");
      const isCached = async (options, wasm, ...flags) => {
        const { files, log } = await build(root, options);
        assert.deepEqual(files[named(files, /\.wasm$/)[0]], native(wasm, ...flags));
        return log.join().includes("(1 cached)");
      };
      assert.equal(await isCached({}, large("a")), false);
      assert.equal(await isCached({}, large("a")), true);
      assert.equal(await isCached({ cache: false }, large("a")), false);
      assert.equal(await isCached({ effort: "fast" }, large("a"), "--fast"), false);
      const cache = join(root, "node_modules/.cache/wasm-regcompact");
      for (const entry of readdirSync(cache)) writeFileSync(join(cache, entry), "damage", { flag: "r+" });
      assert.equal(await isCached({}, large("a")), false);
      for (const entry of readdirSync(cache)) truncateSync(join(cache, entry), 500);
      assert.equal(await isCached({}, large("a")), false);
      writeFileSync(join(root, "a.wasm"), large("b"));
      assert.equal(await isCached({}, large("b")), false);
    });

    test("passes a refused module on with one warning, unless strict", async () => {
      const root = appWith({ "bad.wasm": BROKEN }, "./bad.wasm");
      const { files, warnings } = await build(root, {});
      assert.deepEqual(files[named(files, /\.wasm$/)[0]], BROKEN);
      assert.equal(warnings.length, 1);
      assert.match(warnings[0], /bad\.wasm is left as it is: truncated/);
      await assert.rejects(build(root, { strict: true }), /bad\.wasm: truncated/);
      assert.deepEqual((await build(root, { strict: true, exclude: /bad/ })).warnings, []);
    });

    test("a map goes with its module, with source text only if the build publishes its own", async () => {
      const linked = withLink(large("a"), "maps/a%20b.json");
      const root = appWith({ "src/a.wasm": linked, "src/maps/a b.json": MAP }, "./src/a.wasm");
      const open = { sourcemap: true };
      for (const settings of [{}, open, ...PRIVATE[name]]) {
        const { files, warnings } = await build(root, {}, settings);
        const [module] = named(files, /\.wasm$/);
        const map = JSON.parse(files[join(dirname(module), linkOf(files[module]))]);
        assert.deepEqual([map.mappings, warnings], [nativeMappings(linked), []]);
        assert.equal(
          resolve(root, "dist", dirname(module), map.sources[0]),
          join(root, "src/maps/puzzles.c"),
        );
        assert.deepEqual(map.sourcesContent, settings === open ? ["private text"] : undefined);
      }
    });

    test("publishes no map that is unlinked, or outside the module's folder", async () => {
      const modules = {
        "src/a.wasm": large("a"),
        "src/b.wasm": withLink(large("b"), "../secret.map"),
        "src/c.wasm": withLink(large("c"), "c.map"),
      };
      const root = appWith(
        { ...modules, "src/a.wasm.map": MAP, "secret.map": MAP },
        ...Object.keys(modules).map((path) => `./${path}`),
      );
      symlinkSync("../secret.map", join(root, "src/c.map"));
      const { files, warnings } = await build(root, {});
      assert.deepEqual(named(files, /\.map$/), []);
      assert.deepEqual(
        named(files, /\.wasm$/).map((name) => linkOf(files[name])),
        [undefined, undefined, undefined],
      );
      assert.equal(warnings.length, 2);
    });

    test("can be required, and refuses an unknown option", () => {
      const plugin = requireInApp(`wasm-regcompact/${name}`);
      assert.equal(plugin.default, plugin);
      assert.throws(() => plugin({ efort: "best" }), /unknown option "efort"/);
    });
  });
}
