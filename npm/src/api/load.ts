// Loads the engine from the package's folder, in Node.

import { readFile } from "node:fs/promises";
import { once } from "./api.js";

export const readEngine = once(() => readFile(new URL("engine.wasm", import.meta.url)));

export const loadEngine = once(async () => WebAssembly.compile(await readEngine()));
