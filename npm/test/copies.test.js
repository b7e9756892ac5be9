// Modules that reach the output folder past the bundler, among plugins that copy, compress, hash and delete.

import assert from "node:assert/strict";
import { linkSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { brotliDecompressSync, gunzipSync, gzipSync } from "node:zlib";
import { compression } from "vite-plugin-compression2";
import { BUNDLERS } from "./bundlers.js";
import {
  integrityOf,
  large,
  MAP,
  named,
  native,
  project,
  PUZZLES,
  withLink,
  withSection,
} from "./support.js";

const { vite } = BUNDLERS;
const app = (more) => project({ "main.js": "alert();", "public/a.wasm": PUZZLES, ...more });
const during = (hook, work) => ({ before: [{ name: "other", [hook]: () => void work() }] });

test("a framework may delete the output folder", async () => {
  const root = app();
  const remove = () => rmSync(join(root, "dist"), { recursive: true });
  const create = {
    name: "create",
    closeBundle: { order: "post", handler: () => void mkdirSync(join(root, "dist")) },
  };
  const settings = { ...during("writeBundle", remove), after: [{ ...create, enforce: "post" }] };
  const { files, log, warnings } = await vite.build(root, { strict: true }, settings);
  assert.deepEqual([files, log, warnings], [{}, [], []]);
});

test("a server's build compacts the public folder that it copies", async () => {
  const { files } = await vite.build(app(), { strict: true }, { build: { ssr: true } });
  assert.deepEqual(files["a.wasm"], native(PUZZLES));
});

test("vite-plugin-compression2 ships the new bytes, with or without the originals", async () => {
  for (const deleteOriginalAssets of [false, true]) {
    const compress = compression({ include: /\.wasm$/, deleteOriginalAssets, logLevel: "silent" });
    const { files, log } = await vite.build(app(), { strict: true }, { after: [compress] });
    assert.deepEqual(brotliDecompressSync(files["a.wasm.br"]), native(PUZZLES));
    assert.deepEqual(gunzipSync(files["a.wasm.gz"]), native(PUZZLES));
    assert.equal("a.wasm" in files, !deleteOriginalAssets);
    assert.match(log.join(), /1 module,/);
  }
});

test("a compressed copy that was made from the source is made again", async () => {
  const root = app();
  const compress = () => writeFileSync(join(root, "dist/a.wasm.gz"), gzipSync(PUZZLES));
  const { files } = await vite.build(root, { strict: true }, during("closeBundle", compress));
  assert.deepEqual(gunzipSync(files["a.wasm.gz"]), native(PUZZLES));
});

test("a module is put back, with its map and its copy, if its source is hashed later", async () => {
  const root = app({ "public/a.wasm.map": MAP });
  const hash = () => {
    writeFileSync(join(root, "dist/a.wasm.gz"), gzipSync(readFileSync(join(root, "dist/a.wasm"))));
    writeFileSync(join(root, "dist/sw.js"), JSON.stringify(integrityOf(PUZZLES)));
  };
  const { files, log, warnings } = await vite.build(root, {}, during("closeBundle", hash));
  assert.deepEqual([files["a.wasm"], gunzipSync(files["a.wasm.gz"]), log], [PUZZLES, PUZZLES, []]);
  assert.equal(files["a.wasm.map"].toString(), MAP);
  assert.match(warnings.join(), /public\/a\.wasm is left as it is: the build has an integrity hash/);
});

test("the hash of a module of many kilobytes is found too, which the native command does", async () => {
  const [pinned, free] = ["pinned", "free"].map((tag) => withSection(PUZZLES, "tag", tag.padEnd(300_000)));
  const root = app({
    "public/a.wasm": pinned,
    "public/b.wasm": free,
    "public/sw.js": JSON.stringify(integrityOf(pinned)),
  });
  const { files, warnings } = await vite.build(root, {});
  assert.ok(files["a.wasm"].equals(pinned) && files["b.wasm"].equals(native(free)));
  assert.match(warnings.join(), /public\/a\.wasm is left as it is: the build has an integrity hash/);
});

test("a module in a public script is told of once, and fails no build", async () => {
  const script = `load("${large("a").toString("base64")}");`;
  const { files, warnings } = await vite.build(app({ "public/js/a.js": script }), { strict: true });
  assert.deepEqual([files["js/a.js"].toString(), warnings.length], [script, 1]);
  assert.match(warnings[0], /a module in public\/js\/a\.js is left as it is: .*run the command/);
});

test("what another plugin copies is compacted, and its source stays as it is", async () => {
  const linked = withLink(large("c"), "lost.map");
  const root = project({ "main.js": "alert();", "a.wasm": large("a"), "b.wasm": large("b") });
  const copy = () => {
    linkSync(join(root, "a.wasm"), join(root, "dist/hard.wasm"));
    symlinkSync(join(root, "b.wasm"), join(root, "dist/soft.wasm"));
    writeFileSync(join(root, "dist/linked.wasm"), linked);
  };
  const { files, warnings } = await vite.build(root, {}, during("writeBundle", copy));
  assert.deepEqual(files["hard.wasm"], native(large("a")));
  assert.deepEqual(
    ["a.wasm", "b.wasm"].map((name) => readFileSync(join(root, name))),
    [large("a"), large("b")],
  );
  // It may be the only copy, so it does not lose its link.
  assert.deepEqual([files["linked.wasm"], warnings.length], [linked, 1]);
});

test("a module of another build, or of a public folder that is the output folder, stays", async () => {
  const root = project({ "main.js": "alert();", "www/a.wasm": PUZZLES, "dist/none": "" });
  const keep = { name: "keep", buildStart: () => void mkdirSync(join(root, "dist"), { recursive: true }) };
  for (const publicDir of ["www", false]) {
    const build = { outDir: "www", emptyOutDir: false, copyPublicDir: false };
    await vite.build(root, { strict: true }, { before: [keep], publicDir, build });
    assert.deepEqual(readFileSync(join(root, "www/a.wasm")), PUZZLES);
  }
});

for (const [clock, offset] of Object.entries({ ahead: 60_000, behind: -60_000 })) {
  test(`only what a build copies is compacted, with the clock ${clock} of the files' times`, async (context) => {
    context.mock.timers.enable({ apis: ["Date"], now: Date.now() + offset });
    const root = project({ "main.js": "alert();" });
    const copy = (name) => () => writeFileSync(join(root, `dist/${name}.wasm`), PUZZLES);
    const hooks = ["buildStart", "buildEnd", "renderStart", "generateBundle", "writeBundle"];
    const before = [
      { name: "copy", ...Object.fromEntries(hooks.map((hook) => [hook, copy(hook)])) },
      { name: "overwrite", generateBundle: copy("overwritten") },
      // This is as late as a file can be left from before the build.
      {
        name: "leave",
        options() {
          mkdirSync(join(root, "dist"));
          ["overwritten", "left"].forEach((name) => copy(name)());
        },
      },
    ];
    const { files } = await BUNDLERS.rollup.build(root, { strict: true }, { before });
    assert.deepEqual(files["left.wasm"], PUZZLES);
    for (const name of [...hooks, "overwritten"])
      assert.deepEqual(files[`${name}.wasm`], native(PUZZLES), name);
  });
}

for (const { name, build } of [BUNDLERS.webpack, BUNDLERS.rspack]) {
  test(`${name}: a public folder that a framework has copied is compacted`, async () => {
    const root = app();
    const copy = () => {
      mkdirSync(join(root, "dist"));
      writeFileSync(join(root, "dist/a.wasm"), PUZZLES);
      writeFileSync(join(root, "dist/other.wasm"), large("other"));
    };
    const before = [{ apply: (compiler) => compiler.hooks.beforeRun.tap("copy", copy) }];
    const { files } = await build(root, { strict: true }, { before });
    assert.deepEqual(
      named(files, /\.wasm$/).map((name) => files[name]),
      [native(PUZZLES), large("other")],
    );
  });
}
