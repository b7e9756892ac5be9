// Runs the engine on a thread of its own.

import { parentPort, workerData } from "node:worker_threads";
import { type Files, type Outputs, runEngine } from "../../api/engine.js";
import { type ErrorDetails, RegcompactError } from "../../api/error.js";

export interface Task {
  engine: WebAssembly.Module;
  request: object;
  files: Files;
}

export type Message = { outputs: Outputs } | { error: ErrorDetails };

function answer({ engine, request, files }: Task): Message {
  try {
    return { outputs: runEngine(engine, request, files) };
  } catch (error) {
    if (error instanceof RegcompactError) return { error: error.details };
    throw error;
  }
}

parentPort?.postMessage(answer(workerData as Task));
