// Runs jobs off the main thread, one for each core at a time. A thread ends with its job, and so gives its
// memory back and never keeps a build alive.

import { once } from "node:events";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { loadEngine } from "../../api/load.js";
import type { Answer, Job } from "./worker.js";

let freeCores = availableParallelism();
const waiting: (() => void)[] = [];

export async function runJob(job: Job): Promise<Answer> {
  if (freeCores > 0) freeCores -= 1;
  else await new Promise<void>((start) => waiting.push(start));
  try {
    // The build's own flags, such as `--input-type`, may not suit a worker.
    const options = { workerData: { engine: await loadEngine(), job }, execArgv: [] };
    const [answer] = (await once(new Worker(new URL("worker.js", import.meta.url), options), "message")) as [
      Answer,
    ];
    return answer;
  } finally {
    const next = waiting.shift();
    if (next) next();
    else freeCores += 1;
  }
}
