import type { WebpackPluginInstance } from "webpack";
import { type PluginOptions, settingsOf } from "./core/options.js";
import { packPlugin } from "./pack/plugin.js";

export type { PluginOptions };

/** Compacts every WebAssembly module of a build. Development mode and `webpack serve` are left alone. */
export default function regcompact(options?: PluginOptions): WebpackPluginInstance {
  return packPlugin(settingsOf(options));
}
