// Each way in which a bundler takes in a module, and each that must be left alone.

import url from "@rollup/plugin-url";
import wasmPlugin from "@rollup/plugin-wasm";
import CopyPlugin from "copy-webpack-plugin";
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { watch } from "rollup";
import { createServer } from "vite";
import { BUNDLERS } from "./bundlers.js";
import {
  browse,
  filesIn,
  fixture,
  installed,
  large,
  MAP,
  named,
  native,
  nativeMappings,
  project,
  PUZZLES,
  small,
  textOf,
  withLink,
} from "./support.js";

const { vite, rollup, webpack, esbuild } = BUNDLERS;
const sha = (algorithm, bytes) => createHash(algorithm).update(bytes).digest("hex");
const digests = (modules) => modules.map((wasm) => sha("sha256", wasm)).sort();
const IMPORT = 'import a from "./a.wasm"; console.log(a);';

/** Every module of a build, as a file or in base 64. */
const modulesOf = (files) => [
  ...named(files, /\.wasm$/).map((name) => files[name]),
  ...(textOf(files).match(/AGFzbQ[\w+/]{99,}=*/g) ?? []).map((text) => Buffer.from(text, "base64")),
];
const assertHolds = (files, modules) => assert.deepEqual(digests(modulesOf(files)), digests(modules));
const assertCompacted = (files, inputs) =>
  assertHolds(
    files,
    inputs.map((wasm) => native(wasm)),
  );

/** Makes compressed copies, as many plugins do. */
const compress = {
  name: "compress",
  generateBundle(_, bundle) {
    for (const file of Object.values(bundle)) {
      this.emitFile({
        type: "asset",
        fileName: `${file.fileName}.gz`,
        source: gzipSync(file.source ?? file.code),
      });
    }
  },
};

describe("vite", () => {
  test("a site with every kind of import works in a browser", async (context) => {
    const modules = {
      "url.wasm": large("url"),
      "init.wasm": large("init"),
      "node_modules/lib/lib.wasm": large("lib"),
      "tiny.wasm": small("tiny"),
      "tiny-url.wasm": small("tiny url"),
      "forced.wasm": large("forced"),
      "worker.wasm": large("worker"),
      "worker-tiny.wasm": small("worker"),
      "public/deep/public.wasm": large("public"),
    };
    const root = project({
      ...modules,
      "node_modules/lib/index.js": 'export default new URL("lib.wasm", import.meta.url);',
      "index.html": `<link rel="icon" href="data:,"><link rel="prefetch" href="./url.wasm"><script type="module" src="/main.js"></script>`,
      "worker.js": `import tiny from "./worker-tiny.wasm?url"; import shared from "./url.wasm?url";
        postMessage([new URL("./worker.wasm", import.meta.url).href, tiny, new URL(shared, location).href]);`,
      "main.js": `import url from "./url.wasm?url"; import init from "./init.wasm?init"; import lib from "lib";
        import tiny from "./tiny.wasm?url"; import forced from "./forced.wasm?url&inline";
        new Worker(new URL("./worker.js", import.meta.url), { type: "module" }).onmessage = async ({ data }) => {
          const urls = [url, lib, tiny, forced, new URL("./tiny-url.wasm", import.meta.url), "/deep/public.wasm", ...data];
          const load = async (url) => (await WebAssembly.instantiateStreaming(fetch(url))).instance;
          window.primes = (await Promise.all([init(), ...urls.map(load)])).map(({ exports }) => exports.count_primes(100));
        };`,
    });
    const build = { manifest: true, rolldownOptions: { checks: { pluginTimings: false } } };
    const { files, log, warnings } = await vite.build(root, { strict: true }, { build, base: "./" });
    assertCompacted(files, Object.values(modules));
    assert.deepEqual([log.length, warnings], [1, []]);
    assert.match(log[0], /9 modules,/);
    const manifest = JSON.parse(files[".vite/manifest.json"]);
    assert.deepEqual(files[manifest["url.wasm"].file], native(modules["url.wasm"]));
    for (const name of manifest["index.html"].assets) assert.ok(name in files, name);
    assert.ok(files["index.html"].includes(manifest["url.wasm"].file));

    const browser = await browse(context, join(root, "dist"));
    if (!browser) return;
    const primes = await (await browser.page.waitForFunction("window.primes")).jsonValue();
    assert.deepEqual([primes, browser.problems], [Array(10).fill(25), []]);
  });

  test("compressed copies are of the new files, wherever their plugin is listed", async () => {
    const root = project({ "a.wasm": large("a"), "main.js": IMPORT.replace("wasm", "wasm?url") });
    const { files } = await vite.build(root, { strict: true }, { before: [compress] });
    assertCompacted(files, [large("a")]);
    const [module] = named(files, /\.wasm$/);
    assert.deepEqual(gunzipSync(files[`${module}.gz`]), files[module]);
  });

  test("a server build refers to the client's file", async () => {
    const root = project({ "a.wasm": large("a"), "main.js": IMPORT.replace("wasm", "wasm?url") });
    const [module] = named((await vite.build(root, {})).files, /\.wasm$/);
    const { files } = await vite.build(root, {}, { build: { ssr: true } });
    assert.deepEqual([textOf(files).includes(module), named(files, /\.wasm$/)], [true, []]);
  });

  test("no file of the public folder goes stale", async () => {
    const debug = fixture("debug/ledger-O0-dwarf4.wasm");
    const kept = {
      "pair.wasm": withLink(debug, "pair.debug.wasm", "external_debug_info"),
      "pair.debug.wasm": debug,
      "packed.wasm": large("packed"),
      "packed.wasm.gz": gzipSync(large("packed")),
    };
    const all = { ...kept, "mapped.wasm": PUZZLES, "mapped.wasm.map": MAP };
    const inPublic = Object.entries(all).map(([name, contents]) => [`public/${name}`, contents]);
    const { files, warnings } = await vite.build(
      project({ ...Object.fromEntries(inPublic), "main.js": "alert();" }),
      {},
    );
    for (const [name, contents] of Object.entries(kept)) assert.deepEqual(files[name], contents, name);
    assert.equal(warnings.length, 2);
    assert.deepEqual(files["mapped.wasm"], native(PUZZLES));
    assert.equal(JSON.parse(files["mapped.wasm.map"]).mappings, nativeMappings(PUZZLES));
  });

  test("a module that is excluded stays as it is in a worker, inlined or not", async () => {
    const modules = { "vendor/a.wasm": large("a"), "vendor/b.wasm": small("b") };
    const root = project({
      ...modules,
      "worker.js": 'postMessage(new URL("./vendor/a.wasm", import.meta.url));',
      "inline.js": 'import url from "./vendor/b.wasm?url"; postMessage(url);',
      "main.js":
        'import A from "./worker.js?worker"; import B from "./inline.js?worker&inline"; console.log(A, B);',
    });
    assertHolds((await vite.build(root, { exclude: /\/vendor\// })).files, Object.values(modules));
  });

  test("the map of a module in `new URL` goes with it, and into the script's name", async () => {
    const main = 'console.log(new URL("./a.wasm", import.meta.url));';
    const root = project({ "a.wasm": withLink(large("a"), "a.map"), "a.map": MAP, "main.js": main });
    const { files } = await vite.build(root, {});
    assert.equal(named(files, /\.wasm\.map$/).length, 1);
    writeFileSync(join(root, "a.map"), MAP.replace("private", "other"));
    assert.notDeepEqual(named((await vite.build(root, {})).files, /\.js$/), named(files, /\.js$/));
  });

  test("only a module with an integrity hash of its own is left as it is", async () => {
    const integrity = (wasm) => `sha384-${createHash("sha384").update(wasm).digest("base64")}`;
    const root = project({
      "public/pinned.wasm": large("public"),
      "pinned.wasm": large("pinned"),
      "free.wasm": large("free"),
      "other.json": JSON.stringify(integrity("other").padEnd(5000)),
      "index.html": `<link rel="preload" as="fetch" href="/pinned.wasm" integrity="${integrity(large("public"))}">
        <script type="module" src="/main.js"></script>`,
      "main.js": `import a from "./pinned.wasm?url"; import b from "./free.wasm?url"; import c from "./other.json?url";
        fetch(a, { integrity: "${integrity(large("pinned"))}" }); console.log(b, c);`,
    });
    const { files, warnings } = await vite.build(
      root,
      {},
      { build: { rolldownOptions: { checks: { pluginTimings: false } } } },
    );
    assertHolds(files, [large("public"), large("pinned"), native(large("free"))]);
    assert.deepEqual(
      warnings.map((warning) => warning.includes("integrity hash of its old contents")),
      [true, true],
    );
  });

  test("it says when another plugin copies a module into the output", async () => {
    const root = project({ "main.js": "alert();" });
    const before = [
      { name: "copy", writeBundle: () => writeFileSync(join(root, "dist/copy.wasm"), PUZZLES) },
    ];
    assert.match(
      (await vite.build(root, {}, { before })).warnings.join(),
      /dist\/copy\.wasm is left as it is: another plugin/,
    );
    await assert.rejects(vite.build(root, { strict: true }, { before }), /copied it/);
  });

  test("the API works in a bundle", async (context) => {
    const root = project({
      "a.wasm": PUZZLES,
      "index.html": '<link rel="icon" href="data:,"><script type="module" src="/main.js"></script>',
      "main.js": `import { compact } from "wasm-regcompact"; import url from "./a.wasm?url";
        window.wasm = [...(await compact(await (await fetch(url)).arrayBuffer())).wasm];`,
    });
    const { warnings } = await vite.build(root, undefined, { build: { rolldownOptions: {} } });
    const browser = await browse(context, join(root, "dist"));
    if (!browser) return;
    const wasm = await (await browser.page.waitForFunction("window.wasm")).jsonValue();
    assert.deepEqual([Buffer.from(wasm), warnings], [native(PUZZLES), []]);
  });

  test("the development server is left alone", async () => {
    const root = project({ "a.wasm": PUZZLES });
    const plugins = [(await installed("wasm-regcompact/vite")).default()];
    const server = await createServer({
      root,
      plugins,
      logLevel: "silent",
      server: { host: "127.0.0.1", port: 0 },
    });
    try {
      const response = await fetch(`${(await server.listen()).resolvedUrls.local[0]}a.wasm`);
      assert.deepEqual(Buffer.from(await response.arrayBuffer()), PUZZLES);
    } finally {
      await server.close();
    }
  });
});

describe("rollup", () => {
  const app = () =>
    project({
      "a.wasm": large("a"),
      "b.wasm": small("b"),
      "main.js": `${IMPORT} import b from "./b.wasm"; console.log(b);`,
    });
  const hashOfNew = sha("sha1", native(large("a"))).slice(0, 16);
  const loaders = {
    "@rollup/plugin-wasm": () => wasmPlugin({ targetEnv: "browser" }),
    "@rollup/plugin-url": () => url({ include: "**/*.wasm" }),
  };
  for (const [name, loader] of Object.entries(loaders)) {
    test(`with ${name}, before or after it`, async () => {
      for (const place of [{ before: [loader()] }, { before: [], after: [loader()] }]) {
        const { files, log } = await rollup.build(
          app(),
          { strict: true, cache: "after" in place && "cache" },
          place,
        );
        assertCompacted(files, [large("a"), small("b")]);
        assert.deepEqual(named(files, /\.wasm$/), [`${hashOfNew}.wasm`]);
        assert.ok(textOf(files).includes(`${hashOfNew}.wasm`));
        assert.match(log.join(), /2 modules,/);
      }
    });
  }

  test("a module that a plugin emits with no source path can be excluded", async () => {
    const before = [wasmPlugin({ targetEnv: "browser" })];
    assertHolds((await rollup.build(app(), { exclude: /a\.wasm$/ }, { before })).files, [
      large("a"),
      native(small("b")),
    ]);
  });

  test("a name with no hash stays, and a hashed folder follows", async () => {
    const build = async (assetFileNames) =>
      (await rollup.build(app(), {}, { output: { assetFileNames } })).files;
    const plain = await build("[name][extname]");
    assert.deepEqual(plain["a.wasm"], native(large("a")));
    const nested = await build(() => "w/[hash]/[name][extname]");
    assertCompacted(nested, [large("a"), small("b")]);
    for (const name of named(nested, /\.wasm$/)) assert.ok(textOf(nested).includes(name));
  });

  test("a file name that a plugin has fixed stays", async () => {
    const fixed = {
      name: "fixed",
      buildStart() {
        this.emitFile({ type: "asset", name: "a.wasm", fileName: "assets/a-v2.wasm", source: PUZZLES });
      },
    };
    const { files } = await rollup.build(project({ "main.js": "alert();" }), {}, { before: [fixed] });
    assert.deepEqual(
      [named(files, /\.wasm$/), files["assets/a-v2.wasm"]],
      [["assets/a-v2.wasm"], native(PUZZLES)],
    );
  });

  test("a module that comes after the compressed copies is left as it is", async () => {
    const before = [compress, wasmPlugin({ targetEnv: "browser", maxFileSize: 0 })];
    const { files, warnings } = await rollup.build(app(), {}, { before });
    assertHolds(files, [large("a"), small("b")]);
    assert.match(warnings[0], /list wasm-regcompact after the plugin that emits it/);
  });

  test("watch mode is left alone", async () => {
    const root = app();
    const plugins = [
      wasmPlugin({ targetEnv: "browser" }),
      (await installed("wasm-regcompact/rollup")).default(),
    ];
    const watcher = watch({ input: join(root, "main.js"), output: { dir: join(root, "dist") }, plugins });
    const ended = new EventTarget();
    watcher.on("event", ({ code }) => ended.dispatchEvent(new Event(code)));
    await once(ended, "END");
    await watcher.close();
    assertHolds(filesIn(join(root, "dist")), [large("a"), small("b")]);
  });
});

describe("webpack", () => {
  test("compacts linked, inlined, copied and workers' modules before the integrity hashes", async () => {
    const modules = {
      "a.wasm": large("a"),
      "url.wasm": large("url"),
      "worker.wasm": large("worker"),
      "tiny.wasm": small("tiny"),
      "static/copy.wasm": large("copy"),
    };
    const root = project({
      ...modules,
      "worker.js": 'postMessage(new URL("./worker.wasm", import.meta.url).href);',
      "main.js": `import { count_primes } from "./a.wasm"; import tiny from "./tiny.wasm";
        console.log(count_primes(9), tiny, new URL("./url.wasm", import.meta.url), new Worker(new URL("./worker.js", import.meta.url)));`,
    });
    const copy = () => new CopyPlugin({ patterns: [{ from: "static", to: "copy-[contenthash][ext]" }] });
    const recorded = {};
    const record = (compiler) =>
      compiler.hooks.thisCompilation.tap("record", ({ hooks }) => {
        // Where webpack-subresource-integrity works, before compression-webpack-plugin.
        const stage = compiler.webpack.Compilation.PROCESS_ASSETS_STAGE_OPTIMIZE_INLINE;
        hooks.processAssets.tap({ name: "record", stage }, (assets) => {
          recorded.modules = named(assets, /\.wasm$/).map((name) => assets[name].buffer());
        });
      });
    const settings = () => ({
      before: [record, copy()],
      experiments: { asyncWebAssembly: true },
      module: { rules: [{ test: /tiny/, type: "asset/inline" }] },
    });
    const { files, log } = await webpack.build(root, { strict: true }, settings());
    assertCompacted(files, Object.values(modules));
    assert.match(log.join(), /5 modules,/);
    assert.deepEqual(digests(recorded.modules), digests(named(files, /\.wasm$/).map((name) => files[name])));
    assertHolds(
      (await webpack.build(root, { exclude: /project-\w+\/[\w/]+\.wasm$/ }, settings())).files,
      Object.values(modules),
    );
    const plain = (await webpack.build(root, undefined, settings())).files;
    assert.deepEqual(
      named(files, /\.wasm$/).filter((name) => name in plain),
      [],
    );
  });

  test("webpack's own cache keeps no old result", async () => {
    const root = project({ "a.wasm": large("a"), "main.js": IMPORT });
    const cache = { type: "filesystem", cacheDirectory: join(root, "cache") };
    assertCompacted((await webpack.build(root, {}, { cache })).files, [large("a")]);
    assertHolds((await webpack.build(root, { recordProducer: true }, { cache })).files, [
      native(large("a"), "--record-producer"),
    ]);
  });

  test("development mode is left alone", async () => {
    const { files } = await webpack.build(
      project({ "a.wasm": PUZZLES, "main.js": IMPORT }),
      {},
      { mode: "development" },
    );
    assertHolds(files, [PUZZLES]);
  });
});

describe("esbuild", () => {
  const app = () => project({ "a.wasm": PUZZLES, "main.js": IMPORT });
  for (const loader of ["copy", "binary", "base64", "dataurl"]) {
    test(`with the loader ${loader}`, async () => {
      const { files } = await esbuild.build(
        app(),
        { strict: true },
        { loader: { ".wasm": loader }, format: "esm" },
      );
      assertCompacted(files, [PUZZLES]);
    });
  }

  test("it says when another plugin takes a module", async () => {
    const load = ({ path }) => ({ contents: readFileSync(path), loader: "file" });
    const before = [{ name: "other", setup: (build) => build.onLoad({ filter: /\.wasm$/ }, load) }];
    assert.match(
      (await esbuild.build(app(), {}, { before })).warnings[0],
      /a\.wasm is left as it is: another plugin/,
    );
  });

  test("a development build is left alone", async () => {
    const { files } = await esbuild.build(app(), {}, { define: { "process.env.NODE_ENV": '"development"' } });
    assertHolds(files, [PUZZLES]);
  });
});
