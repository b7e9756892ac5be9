// Times `compact` beside the npm package binaryen, which runs wasm-opt's passes for locals. Prints Markdown.
// The native command is $WASM_REGCOMPACT, or else the release build.
// usage: node npm/dist/bench/binaryen.js MODULE...

import binaryen from "binaryen";
import { readFileSync, rmSync } from "node:fs";
import { basename } from "node:path";
import { engine, install, makeProject } from "./install.js";
import { time } from "./time.js";

const PASSES = `ssa-nomerge simplify-locals-nostructure vacuum reorder-locals merge-locals coalesce-locals
  simplify-locals vacuum reorder-locals coalesce-locals reorder-locals rse vacuum`.split(/\s+/);

function runPeer(wasm: Uint8Array): void {
  // The package's types lack this argument.
  const read: (wasm: Uint8Array, features: binaryen.Features) => binaryen.Module = binaryen.readBinary;
  const module = read(wasm, binaryen.Features.All);
  module.runPasses(PASSES);
  module.emitBinary();
  module.dispose();
}

binaryen.setOptimizeLevel(2);
binaryen.setShrinkLevel(2);
const folder = makeProject();
try {
  const node = install(folder);
  const columns = [
    { name: "Node", api: node, effort: "default" },
    { name: "engine", api: engine, effort: "default" },
    { name: "Node, fast", api: node, effort: "fast" },
    { name: "engine, fast", api: engine, effort: "fast" },
  ] as const;
  const products = new Map<string, number>();
  const paths = process.argv.slice(2);
  console.log(`| module | binaryen, s |${columns.map(({ name }) => ` ${name}, s | ratio |`).join("")}`);
  console.log(`|---|--:|${"--:|--:|".repeat(columns.length)}`);
  for (const path of paths) {
    const wasm = readFileSync(path);
    const peer = await time(() => {
      runPeer(wasm);
    });
    const cells = [basename(path, ".wasm"), peer.toFixed(2)];
    for (const { name, api, effort } of columns) {
      const ours = await time(() => api.compact(wasm, { effort, strict: true }));
      products.set(name, ((products.get(name) ?? 1) * peer) / ours);
      cells.push(ours.toFixed(2), (peer / ours).toFixed(1));
    }
    console.log(`| ${cells.join(" | ")} |`);
  }
  const means = [...products.values()].map((product) => ` | ${(product ** (1 / paths.length)).toFixed(1)} |`);
  console.log(`| geometric mean | |${means.join("")}`);
} finally {
  rmSync(folder, { recursive: true });
}
