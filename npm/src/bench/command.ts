// The rows of the command and its subcommands.

import { spawnSync } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Report } from "../api/types.js";
import { type Row, time } from "./time.js";

/** One function for `alloc`, with about eight values live throughout. */
function allocatorInput(statements: number): string {
  const registers = Array.from({ length: 16 }, (_, index) => `r${index}`).join(" ");
  const lines = Array.from({ length: statements }, (_, index) => {
    const inputs = [index - 1, index - 8].filter((value) => value >= 0).map((value) => `, in %v${value}:x`);
    return `  op out %v${index}:x${inputs.join("")}\n`;
  });
  return `regalloc 1\nclass x: ${registers}\nblock entry\n${lines.join("")}  ret\n`;
}

export function commandRows(command: string, folder: string): Record<string, Row> {
  const out = join(folder, "out.wasm");
  function run(...args: string[]) {
    const done = spawnSync(command, args, { encoding: "utf8", maxBuffer: Infinity });
    // With 3, --verify found nothing that it could call.
    if (done.status !== 0 && done.status !== 3) throw done.error ?? new Error(done.stderr);
    return done;
  }
  const withFlags =
    (...flags: string[]): Row =>
    (module) =>
      time(() => run(module, "-o", out, ...flags));

  return {
    "The command": withFlags(),
    "`--fast`": withFlags("--fast"),
    "`--best`": withFlags("--best"),
    "`--stats`": withFlags("--stats"),
    "`--stats --measure fast`": withFlags("--stats", "--measure", "fast"),
    "`--json`": withFlags("--json", join(folder, "report.json")),
    "`--html`": withFlags("--html", join(folder, "report.html")),
    async "`--verify`"(module) {
      const { stderr } = spawnSync(command, ["-", "--verify"], { encoding: "utf8", input: "(module)" });
      return stderr.includes("has no wasmtime") ? "built without wasmtime" : withFlags("--verify")(module);
    },
    "`prove`"(module) {
      run(module, "-o", out);
      return time(() => run("prove", module, out));
    },
    "`explain`, the largest function"(module) {
      const { functions } = (JSON.parse(run(module, "--fast", "--json", "-").stdout) as Report).inputs[0];
      const largest = functions.reduce((best, each) =>
        each.code_bytes.before > best.code_bytes.before ? each : best,
      );
      return time(() => run("explain", module, "--function", String(largest.index)));
    },
    "`alloc`, a statement for each 100 bytes"(module) {
      const input = join(folder, "function.ra");
      writeFileSync(input, allocatorInput(Math.ceil(statSync(module).size / 100)));
      return time(() => run("alloc", input));
    },
    "The library's phases, one thread"(module) {
      const { stderr } = run(module, "-o", out, "--time-passes");
      const seconds = (phase: string) =>
        Number(new RegExp(`^\\s*${phase}\\s+([\\d.]+)`, "m").exec(stderr)?.[1]) / 1000;
      return seconds("total") - seconds("files, checks and reports");
    },
  };
}
