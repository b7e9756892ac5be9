// Compacts one file, so that the page stays responsive and can cancel by ending the thread.

import { compact, type ErrorKind, type Options, type Progress, RegcompactError } from "../api/browser.js";
import { checkSize } from "../api/engine.js";

export interface Task {
  file: File;
  options: Pick<Options, "effort" | "stripDebug">;
}

export type Message =
  | { type: "progress"; progress: Progress }
  | { type: "done"; wasm: Blob; html: string; warnings: string[] }
  | { type: "failed"; reason: string; kind?: ErrorKind };

const send = (message: Message) => {
  postMessage(message);
};

async function run({ file, options }: Task): Promise<Message> {
  try {
    checkSize(file.size);
    const onProgress = (progress: Progress) => {
      send({ type: "progress", progress });
    };
    const all: Options = { ...options, name: file.name, html: true, onProgress };
    const { wasm, html = "", warnings } = await compact(await file.arrayBuffer(), all);
    return { type: "done", wasm: new Blob([wasm], { type: "application/wasm" }), html, warnings };
  } catch (error) {
    if (error instanceof RegcompactError) return { type: "failed", ...error.details };
    return { type: "failed", reason: error instanceof Error ? error.message : String(error) };
  }
}

addEventListener("message", ({ data }: MessageEvent<Task>) => void run(data).then(send));
