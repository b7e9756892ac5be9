// Each way in which a bundler takes in a module, and each that must be left alone.

import url from "@rollup/plugin-url";
import wasmPlugin from "@rollup/plugin-wasm";
import { CopyRspackPlugin } from "@rspack/core";
import HtmlPlugin from "html-webpack-plugin";
import CopyPlugin from "copy-webpack-plugin";
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { watch } from "rollup";
import { resolveConfig } from "vite";
import { BUNDLERS } from "./bundlers.js";
import {
  browse,
  filesIn,
  fixture,
  installed,
  integrityOf,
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

const { vite, rollup, webpack, rspack, esbuild } = BUNDLERS;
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
    const { files, log, warnings } = await vite.build(
      root,
      { strict: true },
      { page: true, build: { manifest: true }, base: "./" },
    );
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
    const { files, log } = await vite.build(root, {}, { build: { ssr: true } });
    assert.deepEqual([textOf(files).includes(module), named(files, /\.wasm$/), log], [true, [], []]);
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
    const build = async () => (await vite.build(root, {}, { sourcemap: true })).files;
    const files = await build();
    assert.equal(named(files, /\.wasm\.map$/).length, 1);
    writeFileSync(join(root, "a.map"), MAP.replace("private", "other"));
    assert.notDeepEqual(named(await build(), /\.js$/), named(files, /\.js$/));
  });

  test("only a module with an integrity hash of its own is left as it is", async () => {
    const root = project({
      "public/pinned.wasm": large("public"),
      "pinned.wasm": large("pinned"),
      "free.wasm": large("free"),
      "other.json": JSON.stringify(integrityOf("other").padEnd(5000)),
      "index.html": `<link rel="preload" as="fetch" href="/pinned.wasm" integrity="${integrityOf(large("public"))}">
        <script type="module" src="/main.js"></script>`,
      "main.js": `import a from "./pinned.wasm?url"; import b from "./free.wasm?url"; import c from "./other.json?url";
        fetch(a, { integrity: "${integrityOf(large("pinned"))}" }); console.log(b, c);`,
    });
    const { files, warnings } = await vite.build(root, {}, { page: true });
    assertHolds(files, [large("public"), large("pinned"), native(large("free"))]);
    assert.deepEqual(
      warnings.map((warning) => warning.includes("integrity hash of its old contents")),
      [true, true],
    );
  });

  test("a module whose hash a public script holds ships as it is", async () => {
    const main = IMPORT.replace("wasm", "wasm?url");
    const root = project({
      "a.wasm": large("a"),
      "main.js": main,
      "public/js/sw.js": integrityOf(large("a")),
    });
    assertHolds((await vite.build(root, {})).files, [large("a")]);
  });

  test("a fault in a hook leaves the module, and fails only a strict build", async () => {
    const root = project({ "a.wasm": large("a"), "main.js": IMPORT.replace("wasm", "wasm?url") });
    const assetFileNames = ({ source }) =>
      source.length === large("a").length ? "[hash][extname]" : assert.fail("an unknown asset");
    const { files, log, warnings } = await vite.build(root, {}, { output: { assetFileNames } });
    assertHolds(files, [large("a")]);
    assert.deepEqual(
      [textOf(files).includes(named(files, /\.wasm$/)[0]), log, warnings.length],
      [true, [], 1],
    );
    assert.match(warnings[0], /a\.wasm is left as it is: .*an unknown asset/);
    await assert.rejects(
      vite.build(root, { strict: true }, { output: { assetFileNames } }),
      /an unknown asset/,
    );
  });

  test("the API works in a bundle", async (context) => {
    const root = project({
      "a.wasm": PUZZLES,
      "index.html": '<link rel="icon" href="data:,"><script type="module" src="/main.js"></script>',
      "main.js": `import { compact } from "wasm-regcompact"; import url from "./a.wasm?url";
        window.wasm = [...(await compact(await (await fetch(url)).arrayBuffer())).wasm];`,
    });
    const { warnings } = await vite.build(root, undefined, { page: true });
    const browser = await browse(context, join(root, "dist"));
    if (!browser) return;
    const wasm = await (await browser.page.waitForFunction("window.wasm")).jsonValue();
    assert.deepEqual([Buffer.from(wasm), warnings], [native(PUZZLES), []]);
  });

  test("the development server is left alone", async () => {
    const root = project({ "a.wasm": PUZZLES });
    const plugins = [(await installed("wasm-regcompact/vite")).default()];
    const ours = async (command) => {
      const config = await resolveConfig({ root, plugins, logLevel: "silent" }, command);
      return config.plugins.filter(({ name }) => name.startsWith("wasm-regcompact")).length;
    };
    assert.deepEqual([await ours("serve"), await ours("build")], [0, plugins.flat().length]);
  });
});

describe("rollup", () => {
  const app = () =>
    project({
      "a.wasm": large("a"),
      "b.wasm": small("b"),
      "main.js": `${IMPORT} import b from "./b.wasm"; console.log(b);`,
    });
  // @rollup/plugin-url names a file by itself in a server's build too, where no file is written.
  const loaders = {
    "@rollup/plugin-wasm": [() => wasmPlugin({ targetEnv: "browser" }), () => native(large("a"))],
    "@rollup/plugin-url": [() => url({ include: "**/*.wasm" }), () => large("a")],
  };
  for (const [name, [loader, hashed]] of Object.entries(loaders)) {
    test(`with ${name}, before or after it`, async () => {
      const fileName = `${sha("sha1", hashed()).slice(0, 16)}.wasm`;
      for (const place of [{ before: [loader()] }, { before: [], after: [loader()] }]) {
        const { files, log, warnings } = await rollup.build(app(), { strict: true }, place);
        assertCompacted(files, [large("a"), small("b")]);
        assert.deepEqual([named(files, /\.wasm$/), warnings], [[fileName], []]);
        assert.ok(textOf(files).includes(fileName));
        assert.match(log.join(), /2 modules,/);
      }
    });
  }

  test("@rollup/plugin-url sees the module's own folder", async () => {
    const root = project({ "lib/a.wasm": large("a"), "main.js": IMPORT.replace("./", "./lib/") });
    const settings = (more) => ({
      before: [url({ include: join(root, "lib/*.wasm"), fileName: "[dirname][name][extname]", ...more })],
      output: { preserveModules: true, entryFileNames: "[name].js" },
    });
    const plain = await rollup.build(root, undefined, settings());
    const { files } = await rollup.build(root, { strict: true }, settings());
    assert.deepEqual(files, { ...plain.files, "lib/a.wasm": native(large("a")) });
    const { warnings } = await rollup.build(root, {}, settings({ destDir: "elsewhere" }));
    assert.match(warnings.join(), /lib\/a\.wasm is left as it is: its plugin does not put it in the output/);
  });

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

describe("webpack and Rspack", () => {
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

  test("it is off in the development server, and not for an import of it", async () => {
    const root = project({ "a.wasm": PUZZLES, "main.js": IMPORT });
    const { default: Server } = await import("webpack-dev-server");
    assertCompacted((await webpack.build(root, {})).files, [PUZZLES]);

    const compiler = (await import("webpack")).default({
      mode: "production",
      context: root,
      entry: "./main.js",
      output: { assetModuleFilename: "[name][ext]" },
      module: { rules: [{ test: /\.wasm$/, type: "asset/resource" }] },
      plugins: [(await installed("wasm-regcompact/webpack")).default()],
      infrastructureLogging: { level: "none" },
      stats: "none",
    });
    const server = new Server(
      { host: "127.0.0.1", port: 0, static: false, client: false, hot: false },
      compiler,
    );
    await server.start();
    try {
      const response = await fetch(`http://127.0.0.1:${server.server.address().port}/a.wasm`);
      assert.deepEqual(Buffer.from(await response.arrayBuffer()), PUZZLES);
    } finally {
      await server.stop();
    }
  });

  test("a module whose hash a page holds ships as it is", async () => {
    const root = project({ "a.wasm": large("a"), "main.js": IMPORT });
    const page = new HtmlPlugin({
      templateContent: `<link rel="preload" integrity="${integrityOf(large("a"))}">`,
    });
    const { files, log, warnings } = await webpack.build(root, {}, { before: [page] });
    assertHolds(files, [large("a")]);
    assert.deepEqual([log, warnings.length], [[], 1]);
  });

  const copiers = [
    [webpack, CopyPlugin],
    [rspack, CopyRspackPlugin],
  ];
  for (const [{ name, build }, Copy] of copiers) {
    const copyTo = (to) => ({ before: [new Copy({ patterns: [{ from: "static", to }] })] });

    test(`${name}: a copied module has the content hash of its new bytes`, async () => {
      const app = (wasm) => project({ "static/a.wasm": wasm, "main.js": "" });
      for (const to of ["[name]-[contenthash][ext]", "[contenthash:8]/[name][ext]"]) {
        const expected = await build(app(native(PUZZLES)), undefined, copyTo(to));
        assert.deepEqual((await build(app(PUZZLES), { strict: true }, copyTo(to))).files, expected.files);
      }
    });

    test(`${name}: a copied module with a query in its name keeps its map true`, async () => {
      const linked = withLink(PUZZLES, "a.wasm.map");
      const root = project({ "static/a.wasm": linked, "static/a.wasm.map": MAP, "main.js": "" });
      const { files, warnings } = await build(root, {}, copyTo("[name][ext]?[contenthash]"));
      assert.deepEqual([JSON.parse(files["a.wasm.map"]).mappings, warnings], [nativeMappings(linked), []]);
    });
  }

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

  test("a later plugin still gets each script, and a module in one is told of", async () => {
    const root = project({ "main.js": `console.log("${PUZZLES.toString("base64")}", BEFORE);` });
    const load = ({ path }) => ({ contents: readFileSync(path, "utf8").replace("BEFORE", "AFTER") });
    const after = [{ name: "other", setup: (build) => build.onLoad({ filter: /\.js$/ }, load) }];
    const { files, warnings } = await esbuild.build(root, { strict: true }, { after });
    assert.match(textOf(files), /AFTER/);
    assert.match(warnings.join(), /list wasm-regcompact last/);
  });

  test("an import of bytes needs no loader", async () => {
    const root = project({ "a.wasm": PUZZLES, "main.js": IMPORT.replace('";', '" with { type: "bytes" };') });
    assertCompacted((await esbuild.build(root, { strict: true }, { loader: {} })).files, [PUZZLES]);
  });

  test("a map is found under a linked root, and in a folder with # in its name", async () => {
    const main = IMPORT.replace("./", "./C#/");
    const root = project({ "C#/a.wasm": withLink(PUZZLES, "a.map"), "C#/a.map": MAP, "main.js": main });
    symlinkSync(root, `${root}-link`);
    const { files } = await esbuild.build(`${root}-link`, { strict: true }, { sourcemap: true });
    assert.equal(JSON.parse(textOf(files, /\.wasm\.map$/)).sourceRoot, "../../C%23/");
  });

  test("a development build is left alone", async () => {
    const { files } = await esbuild.build(app(), {}, { define: { "process.env.NODE_ENV": '"development"' } });
    assertHolds(files, [PUZZLES]);
  });
});
