// Has the engine compact itself: node engine.js INPUT OUTPUT

import { readFileSync } from "node:fs";
import { askEngine, createApi } from "../api/api.js";
import { writeWhole } from "../plugins/core/files.js";

const [input = "", output = ""] = process.argv.slice(2);
const engine = readFileSync(input);
const { wasm } = await createApi(askEngine(() => WebAssembly.compile(engine))).compact(engine, {
  strict: true,
});
await writeWhole(output, wasm);
