import { createApi } from "./api.js";
import { loadEngine } from "./load.js";

export * from "./error.js";
export type * from "./types.js";
export const { compact, prove } = createApi(loadEngine);
