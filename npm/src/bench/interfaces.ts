// Times each interface on some modules, and prints Markdown. scripts/bench runs it.

import { readFileSync, rmSync } from "node:fs";
import { basename, resolve } from "node:path";
import { parseArgs } from "node:util";
import { commandRows } from "./command.js";
import { COMMAND, engine, install, makeProject } from "./install.js";
import { pageRow } from "./page.js";
import { pluginRows } from "./plugins.js";
import { time } from "./time.js";

const { values, positionals } = parseArgs({
  options: { "command-only": { type: "boolean" } },
  allowPositionals: true,
});
const modules = positionals.map((path) => resolve(path));

const folder = makeProject();
try {
  const rows = commandRows(COMMAND, folder);
  if (!values["command-only"]) {
    const apis = { "The JavaScript API in Node": install(folder), "Its engine, one thread": engine };
    for (const [name, { compact }] of Object.entries(apis))
      rows[name] = (module) => time(() => compact(readFileSync(module)));
    Object.assign(rows, pluginRows(folder), { "The page, until Download": pageRow });
  }

  console.log(
    `| Interface |${modules.map((module) => ` ${basename(module, ".wasm")}, s | ratio |`).join("")}`,
  );
  console.log(`|---|${"--:|--:|".repeat(modules.length)}`);
  // The first row's times.
  const plain = new Map<string, number>();
  for (const [name, row] of Object.entries(rows)) {
    const cells = [name];
    for (const module of modules) {
      const seconds = await row(module);
      if (typeof seconds === "string") {
        cells.push(seconds, "");
        continue;
      }
      const first = plain.get(module) ?? seconds;
      plain.set(module, first);
      cells.push(seconds.toFixed(2), (seconds / first).toFixed(1));
    }
    console.log(`| ${cells.join(" | ")} |`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
