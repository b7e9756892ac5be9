import { askEngine, createApi, once } from "./api.js";

// Bundlers recognise this form of URL, and copy the file.
const ENGINE = new URL("./engine.wasm", import.meta.url);

const loadEngine = once(async () => {
  const response = await fetch(ENGINE);
  if (!response.ok) throw new Error(`cannot load ${ENGINE.href}: status ${response.status}`);
  // Streaming would need the server to send the right media type.
  return WebAssembly.compile(await response.arrayBuffer());
});

export * from "./error.js";
export type * from "./types.js";
export const { compact, prove } = createApi(askEngine(loadEngine));
