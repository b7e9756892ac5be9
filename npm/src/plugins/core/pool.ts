// Compacts modules off the main thread, one for each core at a time: by the native command where it is
// installed, and else in a thread. Either ends with its job, and so gives its memory back.

import { once } from "node:events";
import { availableParallelism } from "node:os";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import { gzip } from "node:zlib";
import { compactedFilesOf } from "../../api/api.js";
import type { Files, Outputs } from "../../api/engine.js";
import { RegcompactError } from "../../api/error.js";
import type { LibraryOptions } from "../../api/library.js";
import { loadEngine } from "../../api/load.js";
import type { Change, CompactedFiles } from "../../api/types.js";
import { runCommand } from "./native.js";
import type { Message, Task } from "./worker.js";

export interface Job {
  wasm: Uint8Array;
  sourceMap: Uint8Array | undefined;
  previous: Uint8Array[];
  options: LibraryOptions;
}

export interface Done extends CompactedFiles {
  gzipBytes: Change;
}

let freeCores = availableParallelism();
const waiting: (() => void)[] = [];

/** At the level that servers use, which takes a fraction of the highest level's time. */
const gzipSize = async (bytes: Uint8Array) => (await promisify(gzip)(bytes)).length;

export async function runJob({ options, ...files }: Job): Promise<Done> {
  if (freeCores > 0) freeCores -= 1;
  else await new Promise<void>((start) => waiting.push(start));
  try {
    const request = { compact: { options } };
    const done = compactedFilesOf((await runCommand(request, files)) ?? (await runThread(request, files)));
    const [before, after] = await Promise.all([gzipSize(files.wasm), gzipSize(done.wasm)]);
    return { ...done, gzipBytes: { before, after } };
  } finally {
    const next = waiting.shift();
    if (next) next();
    else freeCores += 1;
  }
}

async function runThread(request: object, files: Files): Promise<Outputs> {
  const workerData: Task = { engine: await loadEngine(), request, files };
  // The build's own flags, such as `--input-type`, may not suit a worker.
  const worker = new Worker(new URL("worker.js", import.meta.url), { workerData, execArgv: [] });
  const [message] = (await once(worker, "message")) as [Message];
  if ("error" in message) throw new RegcompactError(message.error);
  return message.outputs;
}
