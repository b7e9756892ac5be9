import { askEngine, createApi } from "./api.js";
import { loadEngine } from "./load.js";
import { inTurn, runCommand } from "./native.js";

export * from "./error.js";
export type * from "./types.js";
export const { compact, prove } = createApi(
  async (...question) => (await inTurn(() => runCommand(...question))) ?? askEngine(loadEngine)(...question),
);
