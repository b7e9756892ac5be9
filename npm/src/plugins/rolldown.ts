import type { Plugin } from "rolldown";
import type { PluginOptions } from "./core/options.js";
import forRollup from "./rollup.js";

export type { PluginOptions };

/** Compacts every WebAssembly module of a build. Watch mode is left alone. */
export default function regcompact(options?: PluginOptions): Plugin[] {
  // Rolldown takes Rollup's plugins, and describes them with types of its own.
  return forRollup(options) as unknown as Plugin[];
}
