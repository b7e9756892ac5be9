// What every plugin must do, tried with each real bundler.

import assert from "node:assert/strict";
import { readdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { createHash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { SourceMap } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { describe, test } from "node:test";
import { BUNDLERS } from "./bundlers.js";
import {
  BROKEN,
  filesIn,
  integrityOf,
  large,
  linkOf,
  MAP,
  named,
  native,
  nativeMappings,
  project,
  PUZZLES,
  releases,
  requireInApp,
  small,
  textOf,
  withLink,
} from "./support.js";

/** Settings with which a build has source maps, and does not publish them or publishes no source text. */
const likeRollup = [{ sourcemap: "hidden" }, { sourcemap: true, output: { sourcemapExcludeSources: true } }];
const likeWebpack = [{ devtool: "hidden-source-map" }, { devtool: "nosources-source-map" }];
const PRIVATE = {
  vite: likeRollup,
  rollup: likeRollup,
  rolldown: likeRollup,
  webpack: likeWebpack,
  rspack: likeWebpack,
  esbuild: [{ sourcemap: "external" }, { sourcemap: true, sourcesContent: false }],
};

const base64 = (wasm) => wasm.toString("base64");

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
      assert.match(
        log.join(),
        /^[^\n]*2 modules, about -\d+\.\d% after brotli, custom sections aside; 43,\d+ -> 4\d,\d+ bytes \(-\d\.\d%\)$/,
      );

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

    test("publishes a map only if the build does, with source text only if the build's has it", async () => {
      const linked = withLink(large("a"), "maps/a%20b.json");
      const root = appWith({ "s rc/a.wasm": linked, "s rc/maps/a b.json": MAP }, "./s rc/a.wasm");
      const [hidden, withoutSources] = PRIVATE[name];
      const cases = [
        [{}, {}, "nothing"],
        [{}, hidden, "nothing"],
        [{ publishMaps: false }, { sourcemap: true }, "nothing"],
        [{ publishMaps: true }, hidden, "positions"],
        [{}, withoutSources, "positions"],
        [{}, { sourcemap: true }, "sources"],
      ];
      const names = new Set();
      for (const [options, settings, published] of cases) {
        const { files, warnings } = await build(root, options, settings);
        const [module] = named(files, /\.wasm$/);
        names.add(module);
        const mapName = join(dirname(module), linkOf(files[module]));
        assert.deepEqual(
          [named(files, /\.wasm\.map$/), warnings],
          [published === "nothing" ? [] : [mapName], []],
        );
        if (published === "nothing") continue;
        const map = JSON.parse(files[mapName]);
        assert.equal(map.mappings, nativeMappings(linked));
        const source = new URL(map.sourceRoot + map.sources[0], pathToFileURL(join(root, "dist", mapName)));
        assert.equal(fileURLToPath(source), join(root, "s rc/maps/puzzles.c"));
        assert.deepEqual(map.sourcesContent, published === "sources" ? ["private text"] : undefined);
      }
      // A server's build names the client's file, and the two may differ in their maps.
      assert.equal(names.size, 1);
    });

    test("publishes no map that is unlinked, on a server, or outside the module's folder", async () => {
      const modules = {
        "src/a.wasm": large("a"),
        "src/b.wasm": withLink(large("b"), "../secret.map"),
        "src/c.wasm": withLink(large("c"), "c.map"),
        "src/d.wasm": withLink(large("d"), "https://symbols.example/d.wasm.map"),
      };
      const root = appWith(
        { ...modules, "src/a.wasm.map": MAP, "src/d.wasm.map": MAP, "secret.map": MAP },
        ...Object.keys(modules).map((path) => `./${path}`),
      );
      symlinkSync("../secret.map", join(root, "src/c.map"));
      const { files, warnings } = await build(root, {}, { sourcemap: true });
      assert.deepEqual(named(files, /(?<!\.js)\.map$/), []);
      assert.deepEqual(
        named(files, /\.wasm$/).map((name) => linkOf(files[name])),
        Array(4).fill(undefined),
      );
      assert.equal(warnings.length, 3);
    });

    test("a module whose hash the code holds ships as it is, and is not counted", async () => {
      const hex = createHash("sha256").update(small("c")).digest("hex");
      const root = project({
        "a.wasm": large("a"),
        "b.wasm": large("b"),
        "library.js": `export default "${base64(small("c"))}";`,
        "main.js": `import a from "${importOf("./a.wasm")}"; import b from "${importOf("./b.wasm")}";
          import c from "./library.js"; fetch(a, { integrity: "${integrityOf(large("a"))}" }); console.log(b, c, "${hex}");`,
      });
      const { files, log, warnings } = await build(root, {});
      const modules = named(files, /\.wasm$/).map((name) => files[name]);
      assert.deepEqual(modules.sort(Buffer.compare), [large("a"), native(large("b"))].sort(Buffer.compare));
      assert.ok(textOf(files).includes(base64(small("c"))));
      for (const name of named(files, /\.wasm$/)) assert.ok(textOf(files).includes(basename(name)));
      assert.match(log.join(), /\b1 module,/);
      assert.deepEqual(
        warnings.map((warning) => warning.includes("integrity hash")),
        [true, true],
      );
      await assert.rejects(build(root, { strict: true }), /a\.wasm: the build has an integrity hash/);
    });

    test("a module whose hash a page beside the output holds ships as it is", async () => {
      const root = appWith({ "a.wasm": large("a"), "page.html": integrityOf(large("a")) }, "./a.wasm");
      const { files, warnings } = await build(root, {});
      assert.deepEqual([files[named(files, /\.wasm$/)[0]], warnings.length], [large("a"), 1]);
    });

    test("compacts a module inside a dependency's script, and keeps the script's map true", async () => {
      const line = `/* größe */ globalThis.one = "${base64(large("one"))}"; globalThis.marker = 'data:application/octet-stream;base64,${base64(small("two"))}'; globalThis.last = 1;`;
      const root = project({
        "node_modules/lib/index.js": line,
        "main.js": 'import "./node_modules/lib/index.js";',
      });
      const { files, log, warnings } = await build(root, { strict: true }, { sourcemap: true });
      assert.deepEqual(
        textOf(files).match(/AGFzbQ[\w+/=]+/g),
        [large("one"), small("two")].map((wasm) => base64(native(wasm))),
      );
      assert.match(log.join(), /2 modules,/);
      assert.deepEqual(warnings, []);

      const above = textOf(files).split("globalThis.last")[0].split("\n");
      const map = new SourceMap(JSON.parse(textOf(files, /\.js\.map$/)));
      const { originalColumn } = map.findEntry(above.length - 1, above.at(-1).length);
      assert.equal(originalColumn, line.indexOf("globalThis.last"));

      const excluded = await build(root, { exclude: /node_modules\/lib\// });
      assert.deepEqual(
        [textOf(excluded.files).includes(base64(large("one"))), excluded.warnings],
        [true, []],
      );
      assert.notDeepEqual(named(excluded.files, /\.js$/), named(files, /\.js$/));
    });

    test("leaves what a script may rely on, and fails no build for it", async () => {
      // A function with an unused local of type v128, which only an engine with SIMD accepts.
      const probe = "AGFzbQEAAAABBAFgAAADAgEACgYBBAEBews=";
      const kept = [probe, "AGFzbQ", base64(large("sized")), base64(BROKEN)];
      const root = project({ "main.js": `console.log(${JSON.stringify(kept)}, ${large("sized").length});` });
      const { files, log, warnings } = await build(root, { strict: true });
      assert.deepEqual([textOf(files).match(/AGFzbQ[\w+/=]*/g), log], [kept, []]);
      assert.equal(warnings.length, 2);
      assert.match(warnings.join(), /a module in main\.js is left as it is: the script states its length/);
    });

    test("tells of a module that a script holds in another encoding", async () => {
      const root = project({ "main.js": `console.log(${JSON.stringify(PUZZLES.toString("latin1"))});` });
      const { warnings } = await build(root, { strict: true });
      assert.equal(warnings.length, 1);
      assert.match(warnings[0], /a module in main\.js is left as it is: .*base64/);
    });

    test("follows the last release in the output folder, which the build replaces", async () => {
      const { wasm, previous, following } = releases();
      const root = appWith({ "a.wasm": wasm }, "./a.wasm");
      const buildWith = async () => {
        const { files, warnings } = await build(root, { previous: "dist" });
        return [files[named(files, /\.wasm$/)[0]], warnings];
      };
      const [first, warnings] = await buildWith();
      assert.ok(first.equals(native(wasm)));
      assert.match(warnings.join(), /no previous module in dist/);
      for (const name of named(filesIn(join(root, "dist")), /\.wasm$/))
        writeFileSync(join(root, "dist", name), previous);
      assert.ok((await buildWith())[0].equals(following));
    });

    test("a cache that cannot be written fails no build", async () => {
      const root = appWith({ "a.wasm": large("a"), taken: "" }, "./a.wasm");
      const { files, warnings } = await build(root, { cache: "taken/cache", strict: true });
      assert.deepEqual([files[named(files, /\.wasm$/)[0]], warnings], [native(large("a")), []]);
    });

    test("can be required, and refuses an unknown option", () => {
      const plugin = requireInApp(`wasm-regcompact/${name}`);
      assert.equal(plugin.default, plugin);
      assert.throws(() => plugin({ efort: "best" }), /unknown option "efort"/);
    });
  });
}
