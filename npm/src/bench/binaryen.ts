// Times `compact` beside the npm package binaryen, which runs wasm-opt's passes for locals. Prints Markdown.
// usage: node npm/dist/bench/binaryen.js MODULE...

import binaryen from "binaryen";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { compact } from "../api/node.js";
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
console.log("| module | binaryen, s | default, s | ratio | fast, s | ratio |\n|---|--:|--:|--:|--:|--:|");
const ratios = { default: [] as number[], fast: [] as number[] };
for (const path of process.argv.slice(2)) {
  const wasm = readFileSync(path);
  const peer = await time(() => {
    runPeer(wasm);
  });
  const cells = [basename(path, ".wasm"), peer.toFixed(2)];
  for (const effort of ["default", "fast"] as const) {
    const ours = await time(() => compact(wasm, { effort, strict: true }));
    ratios[effort].push(peer / ours);
    cells.push(ours.toFixed(2), (peer / ours).toFixed(1));
  }
  console.log(`| ${cells.join(" | ")} |`);
}
const mean = (all: number[]) =>
  (all.reduce((product, each) => product * each, 1) ** (1 / all.length)).toFixed(1);
console.log(`| geometric mean | | | ${mean(ratios.default)} | | ${mean(ratios.fast)} |`);
