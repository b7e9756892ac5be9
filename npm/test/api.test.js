import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { after, describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  APP,
  BINARY,
  fixture,
  installed,
  linkOf,
  MAP,
  native,
  nativeMappings,
  PACKAGE,
  project,
  PROJECTS,
  PUZZLES,
  releases,
  ROOT,
  withLink,
  withSection,
} from "./support.js";

/** The API of a copy of the package, whose native command is a shell script, or is missing. */
function copyWith(script) {
  const root = mkdtempSync(join(tmpdir(), "wasm-regcompact-api-"));
  after(() => rmSync(root, { recursive: true }));
  const [own, command] = [PACKAGE, BINARY].map((path) => join(root, relative(APP, path)));
  cpSync(PACKAGE, own, { recursive: true });
  if (script) {
    mkdirSync(dirname(command), { recursive: true });
    writeFileSync(command, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  return pathToFileURL(join(own, "dist/api/node.js")).href;
}

const ALONE = copyWith();
const { compact } = await installed("wasm-regcompact");
const APIS = { "the native command": await installed("wasm-regcompact"), "the engine": await import(ALONE) };

for (const [name, api] of Object.entries(APIS)) describe(`with ${name}`, () => testCalls(api));

function testCalls({ compact, prove, RegcompactError }) {
  const bytesOf = async (...args) => Buffer.from((await compact(...args)).wasm);

  test("each option gives the bytes of its flag", async () => {
    const debug = fixture("debug/ledger-O2-dwarf5.wasm");
    const cases = [
      [debug, {}, []],
      [debug, { effort: "fast", jobs: 4 }, ["--fast"]],
      [debug, { effort: "best", strict: true }, ["--best"]],
      [debug, { iterations: 7 }, ["--iterations", "7"]],
      [debug, { linearScan: "fifo" }, ["--reuse", "fifo"]],
      [debug, { linearScan: "lifo" }, ["--reuse", "lifo"]],
      [debug, { stripDebug: true }, ["--strip-debug"]],
      [debug, { recordProducer: true }, ["--record-producer"]],
      [withSection(PUZZLES, "signature", "x"), { stripSignatures: true }, ["--strip-signatures"]],
      [withSection(PUZZLES, "reloc.CODE", "x"), { stripRelocations: true }, ["--strip-relocations"]],
    ];
    for (const [wasm, options, flags] of cases) {
      assert.ok((await bytesOf(wasm, options)).equals(native(wasm, ...flags)), JSON.stringify(options));
    }
  });

  test("it follows the last release, and names a damaged file of it", async () => {
    const { wasm, previous, following } = releases();
    assert.ok((await bytesOf(wasm, { previous })).equals(following));
    await assert.rejects(
      compact(wasm, { previous: [previous, previous.subarray(0, 500)] }),
      ({ details }) => details.kind === "Previous" && details.previous === 1,
    );
  });

  test("a large module gives the command's bytes", async () => {
    const engine = readFileSync(join(PACKAGE, "dist/api/engine.wasm"));
    assert.ok((await bytesOf(engine)).equals(native(engine)));
  });

  test("it takes any view or buffer", async () => {
    const padded = Uint8Array.from([9, ...PUZZLES, 9]);
    for (const input of [new DataView(padded.buffer, 1, PUZZLES.length), padded.slice(1, -1).buffer]) {
      assert.deepEqual(await bytesOf(input), native(PUZZLES));
    }
  });

  test("the report and the page are the command's", async () => {
    const cwd = project({ "app.wasm": PUZZLES });
    const command = (flag) =>
      execFileSync(BINARY, ["app.wasm", "--quiet", flag, "-"], { cwd, encoding: "utf8" });
    const input = Uint8Array.from(PUZZLES);
    const { wasm, report } = await compact(input, { name: "app.wasm" });
    // The sizes are measured later, and must not depend on what becomes of the buffers.
    [input, wasm].forEach((bytes) => bytes.fill(0));
    assert.deepEqual(report, JSON.parse(command("--json")));
    assert.equal((await compact(PUZZLES, { name: "app.wasm", html: true })).html, command("--html"));
    for (const options of [{ effort: "fast" }, { measure: "fast" }]) {
      assert.equal((await compact(PUZZLES, options)).report.inputs[0].brotli_quality, 5);
    }
  });

  test("a source map follows the code, and a missing one is a warning", async () => {
    const linked = withLink(PUZZLES, "old.map");
    const { wasm, sourceMap, warnings } = await compact(linked, { sourceMap: MAP, sourceMapUrl: "new.map" });
    assert.deepEqual(
      [linkOf(wasm), JSON.parse(sourceMap).mappings, warnings],
      ["new.map", nativeMappings(linked), []],
    );
    assert.match((await compact(linked)).warnings[0], /sourceMappingURL/);
    await assert.rejects(compact(linked, { replacesInput: true }), /stripDebug/);
  });

  test("a debug file is rewritten with its module", async () => {
    const original = fixture("debug/ledger-O0-dwarf4.wasm");
    const linked = withLink(original, "app.debug.wasm", "external_debug_info");
    await assert.rejects(compact(linked), (error) => error.details.kind === "ExternalDebugInfoMissing");
    const { externalDebugInfo } = await compact(linked, { externalDebugInfo: original });
    assert.deepEqual(Buffer.from(externalDebugInfo), native(original));
  });

  test("bad input rejects with its cause, and the next call works", async () => {
    const cases = [
      [fixture("refused/empty.wasm"), /is empty/],
      [fixture("refused/gzip.wasm"), /gzip data/],
      [Buffer.from("\ufeff\r\n<!DOCTYPE html>"), /HTML or XML page/],
      [fixture("refused/lfs.wasm"), /Git LFS pointer/],
      [fixture("refused/object.wasm"), /after linking/],
      [fixture("refused/truncated.wasm"), /truncated/],
      [Buffer.from("(module)"), /text format/],
      [withSection(PUZZLES, "signature", "x"), /stripSignatures/],
      [new Uint8Array((512 << 20) + 1), /limit of 512 MiB/],
    ];
    for (const [input, cause] of cases) {
      await assert.rejects(
        compact(input),
        (error) => error instanceof RegcompactError && cause.test(error.message),
      );
    }
    await assert.rejects(compact("app.wasm"), { name: "TypeError", message: /Uint8Array/ });
    await assert.rejects(compact(PUZZLES, { efort: "best" }), /unknown option "efort"/);
    await assert.rejects(compact(PUZZLES, { effort: "Best" }), /effort must be one of "fast"/);
    assert.deepEqual(await bytesOf(PUZZLES, { name: "\ud800" }), native(PUZZLES));
  });

  test("progress rises to the total, and a throw from it ends the call", async () => {
    const seen = [];
    await compact(PUZZLES, { html: true, onProgress: (progress) => seen.push(progress) });
    assert.deepEqual([...new Set(seen.map(({ phase }) => phase))], ["compacting", "measuring", "charting"]);
    const last = seen.findLast(({ phase }) => phase === "compacting");
    assert.ok(last.done === last.total && last.total > 1000);
    const onProgress = () => assert.fail("stop");
    await assert.rejects(compact(PUZZLES, { onProgress }), /stop/);
    assert.deepEqual(await bytesOf(PUZZLES), native(PUZZLES));
  });

  test("prove accepts a rewrite, and names the function of a wrong one", async () => {
    const { wasm, report } = await compact(PUZZLES);
    const rewritten = report.inputs[0].functions.filter(({ outcome }) => outcome === "rewritten");
    assert.equal((await prove(PUZZLES, wasm)).proved, rewritten.length);
    const assemble = (value) => native(`(module (func (export "f") (result i32) (i32.const ${value})))`);
    await assert.rejects(
      prove(assemble(1), assemble(2)),
      ({ details }) => details.kind === "Unproved" && details.function === 0,
    );
  });

  test("the new files are handed over before the page is made", async () => {
    const seen = [];
    const onProgress = ({ phase }) => seen.includes(phase) || seen.push(phase);
    const onCompacted = ({ wasm, warnings }) => seen.push([Buffer.from(wasm), warnings]);
    await compact(PUZZLES, { html: true, onProgress, onCompacted });
    assert.deepEqual(seen, ["compacting", [native(PUZZLES), []], "measuring", "charting"]);
  });
}

test("the native command gets each call, with its limit on threads", async () => {
  const log = join(project({}), "log");
  const { compact, prove } = await import(
    copyWith(`echo "$RAYON_NUM_THREADS" >> "${log}"; exec "${BINARY}" "$@"`)
  );
  const { wasm, report } = await compact(PUZZLES, { jobs: 1, onProgress: () => undefined });
  assert.equal(report.inputs[0].brotli_quality, 11);
  await prove(PUZZLES, wasm);
  assert.equal(readFileSync(log, "utf8"), "1\n1\n\n");
});

test("the command's answer may arrive in any pieces", async () => {
  const api = copyWith(`"${BINARY}" "$@" | dd bs=3 2> /dev/null`);
  rmSync(new URL("engine.wasm", api));
  const { compact } = await import(api);
  assert.deepEqual(Buffer.from((await compact(PUZZLES)).wasm), native(PUZZLES));
});

test("the engine stands in for a command that fails at once, and one that stops later is a crash", async () => {
  const failing = await import(copyWith("exit 1"));
  assert.deepEqual(Buffer.from((await failing.compact(PUZZLES)).wasm), native(PUZZLES));
  const stopping = await import(
    copyWith(`"${BINARY}" "$@" | head -c ${native(PUZZLES).length + 20}; kill -9 $$`)
  );
  await assert.rejects(
    stopping.compact(PUZZLES),
    ({ details }) => details.kind === "Crashed" && /SIGKILL/.test(details.reason),
  );
});

test("the next call works after a trap of the engine", () => {
  // With 64 MiB of memory, the engine traps when it asks for room for this input.
  const script = `import { readFileSync } from "node:fs";
    import { compact } from ${JSON.stringify(ALONE)};
    const error = await compact(new Uint8Array(100 << 20)).catch((error) => error);
    const { wasm } = await compact(readFileSync(0));
    console.log(JSON.stringify([error.details.kind, error.message, wasm.length]));`;
  const flags = ["--wasm-max-mem-pages=1024", "--input-type=module", "-e", script];
  const [kind, message, length] = JSON.parse(
    execFileSync(process.execPath, flags, { cwd: APP, input: PUZZLES }),
  );
  assert.deepEqual([kind, length], ["Crashed", native(PUZZLES).length]);
  assert.match(message, /lack of memory/);
});

test("the engine has been through itself", async () => {
  const engine = readFileSync(join(PACKAGE, "dist/api/engine.wasm"));
  const { code_bytes } = (await compact(engine, { effort: "fast" })).report.inputs[0];
  assert.ok(code_bytes.after > 0.99 * code_bytes.before, JSON.stringify(code_bytes));
});

test("its types accept a right program and reject a wrong one, from the oldest TypeScript on", async () => {
  const { report } = await compact(withSection(PUZZLES, "unknown", "x"));
  const program = `import { compact, type Report } from "wasm-regcompact";
    import regcompact, { type PluginOptions } from "wasm-regcompact/next";
    // Every field of a real report is declared, and no other.
    export const real: Report = ${JSON.stringify(report)};
    export async function run(): Promise<[Blob, Report, string | undefined]> {
      const { wasm, report, sourceMap } = await compact(new Uint8Array(), { effort: "best" });
      // @ts-expect-error
      await compact(wasm, { effort: "most" });
      return [new Blob([wasm]), report, sourceMap];
    }
    const options: PluginOptions = { stripDebug: true, exclude: /a/ };
    export const config: { output: string } = regcompact(options)({ output: "export" });
    // @ts-expect-error
    regcompact({ sourceMapUrl: "a.map" });`;
  const cwd = project({ "main.mts": program, "main.cts": program, "main.ts": program });
  const newest = join(ROOT, "npm/node_modules/typescript");
  const oldest = join(PROJECTS, "node_modules/oldest-typescript");
  const runs = [
    [newest, "nodenext", "main.mts", "main.cts"],
    [oldest, "nodenext", "main.mts", "main.cts"],
    [oldest, "commonjs", "main.ts", "--esModuleInterop"],
  ];
  for (const [typescript, ...flags] of runs) {
    const all = [
      join(typescript, "bin/tsc"),
      "--noEmit",
      "--strict",
      "--skipDefaultLibCheck",
      "--target",
      "es2022",
      "--module",
      ...flags,
    ];
    const { stdout, status } = spawnSync(process.execPath, all, { cwd, encoding: "utf8" });
    assert.deepEqual([stdout, status], ["", 0]);
  }
});
