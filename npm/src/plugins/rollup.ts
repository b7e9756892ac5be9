import type { Plugin } from "rollup";
import { copiedModulesPlugin } from "./bundle/copied.js";
import type { Host } from "./bundle/host.js";
import { bundlePlugins } from "./bundle/plugins.js";
import { Compactor, NAME } from "./core/compactor.js";
import { type PluginOptions, settingsOf } from "./core/options.js";

export type { PluginOptions };

/** Compacts every WebAssembly module of a build. Watch mode is left alone. */
export default function regcompact(options?: PluginOptions): Plugin[] {
  const compactor = new Compactor(settingsOf(options));
  const host: Host = {
    // Rollup's development servers run it in watch mode.
    isOn: (context) => !context.meta.watchMode,
    publicFolders: () => [],
    isSureToClose: false,
    summarise(context) {
      compactor.summarise((line) => {
        context.info(line);
      });
    },
  };
  const withoutWriting: Plugin = {
    name: NAME,
    generateBundle: {
      order: "post",
      handler(_options, _bundle, isWrite) {
        if (!isWrite) host.summarise(this);
      },
    },
  };
  return [...bundlePlugins(compactor, host), copiedModulesPlugin(compactor, host), withoutWriting];
}
