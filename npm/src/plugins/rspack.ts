import type { RspackPluginInstance } from "@rspack/core";
import { type PluginOptions, settingsOf } from "./core/options.js";
import { packPlugin } from "./pack/plugin.js";

export type { PluginOptions };

/** Compacts every WebAssembly module of a build. Development mode and `rspack serve` are left alone. */
export default function regcompact(options?: PluginOptions): RspackPluginInstance {
  return packPlugin(settingsOf(options)) as unknown as RspackPluginInstance;
}
