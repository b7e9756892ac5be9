// Fetches and compiles the engine once, so that a new run or a cancelled one does not load it again.

import { once } from "../api/api.js";

const ENGINE = new URL("../api/engine.wasm", import.meta.url);

/** `onProgress` gets the share that has arrived, if the server says how much will. A failed load is tried again. */
export const engineLoader = (onProgress: (share: number) => void) =>
  once(async () => {
    const { ok, status, headers, body } = await fetch(ENGINE);
    if (!ok) throw new Error(`status ${status}`);
    // The length of a compressed response is not that of the bytes which are read.
    const total = headers.has("content-encoding") ? 0 : Number(headers.get("content-length"));
    let loaded = 0;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        loaded += chunk.length;
        if (total > 0) onProgress(loaded / total);
        stream.enqueue(chunk);
      },
    });
    return WebAssembly.compile(await new Response(body?.pipeThrough(counter)).arrayBuffer());
  });
