// Compacts modules off the main thread, one for each core at a time: by the native command where it is
// installed, and else in a thread. Either ends with its job, and so gives its memory back.

import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { compactedFilesOf } from "../../api/api.js";
import { type Files, type Outputs, responseOf } from "../../api/engine.js";
import { RegcompactError } from "../../api/error.js";
import type { LibraryOptions } from "../../api/library.js";
import { loadEngine } from "../../api/load.js";
import { inTurn, runCommand } from "../../api/native.js";
import type { CompactedFiles } from "../../api/types.js";
import type { Estimate } from "./summary.js";
import type { Message, Task } from "./worker.js";

export interface Job {
  wasm: Uint8Array;
  sourceMap: Uint8Array | undefined;
  previous: Uint8Array[];
  options: LibraryOptions;
}

export interface Done extends CompactedFiles {
  estimate: Estimate | null;
}

export const runJob = ({ options, ...files }: Job): Promise<Done> =>
  inTurn(async () => {
    const request = { compact: { options } };
    const outputs = (await runCommand(request, files))?.outputs ?? (await runThread(request, files));
    return { ...(responseOf(outputs) as Pick<Done, "estimate">), ...compactedFilesOf(outputs) };
  });

async function runThread(request: object, files: Files): Promise<Outputs> {
  const workerData: Task = { engine: await loadEngine(), request, files };
  // The build's own flags, such as `--input-type`, may not suit a worker.
  const worker = new Worker(new URL("worker.js", import.meta.url), { workerData, execArgv: [] });
  const [message] = (await once(worker, "message")) as [Message];
  if ("error" in message) throw new RegcompactError(message.error);
  return message.outputs;
}
