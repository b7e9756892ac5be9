// Compacts one module on a thread of its own.

import { parentPort, workerData } from "node:worker_threads";
import { gzipSync } from "node:zlib";
import { decode, responseOf, runEngine } from "../../api/engine.js";
import { RegcompactError } from "../../api/error.js";
import type { Change, CommonOptions } from "../../api/types.js";

export interface Job {
  wasm: Uint8Array;
  sourceMap: Uint8Array | undefined;
  options: CommonOptions & { sourceMapUrl: string | undefined };
}

export interface Done {
  wasm: Uint8Array;
  sourceMap: string | undefined;
  warnings: string[];
  gzipBytes: Change;
}

export type Answer = Done | { refusal: string };

function answer(engine: WebAssembly.Module, { options, ...files }: Job): Answer {
  try {
    const outputs = runEngine(engine, { compact: options }, files);
    const wasm = outputs.wasm as Uint8Array;
    const gzipSize = (bytes: Uint8Array) => gzipSync(bytes, { level: 9 }).length;
    return {
      ...(responseOf(outputs) as Pick<Done, "warnings">),
      wasm,
      sourceMap: outputs.sourceMap && decode(outputs.sourceMap),
      gzipBytes: { before: gzipSize(files.wasm), after: gzipSize(wasm) },
    };
  } catch (error) {
    if (error instanceof RegcompactError) return { refusal: error.message };
    throw error;
  }
}

const { engine, job } = workerData as { engine: WebAssembly.Module; job: Job };
parentPort?.postMessage(answer(engine, job));
