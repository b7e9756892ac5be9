import type * as Rollup from "rollup";
import type { Plugin, ResolvedConfig } from "vite";
import { copiedModulesPlugin } from "./bundle/copied.js";
import type { Host } from "./bundle/host.js";
import { bundlePlugins } from "./bundle/plugins.js";
import { Compactor, NAME } from "./core/compactor.js";
import { type PluginOptions, settingsOf } from "./core/options.js";

export type { PluginOptions };

// Vite takes Rollup's plugins, and describes them with types of its own.
const forBuilds = (plugin: Rollup.Plugin) =>
  ({ ...plugin, apply: "build", enforce: "post" }) as unknown as Plugin;

/** Compacts every WebAssembly module of `vite build`. The development server is left alone. */
export default function regcompact(options?: PluginOptions): Plugin[] {
  const compactor = new Compactor(settingsOf(options));
  let config: ResolvedConfig;
  const host: Host = {
    isOn: () => true,
    publicFolders: () => (config.publicDir ? [config.publicDir] : []),
    isSureToClose: true,
    summarise() {
      compactor.summarise((line) => {
        config.logger.info(`${NAME}: ${line}`);
      });
    },
  };
  const forBundle = () => bundlePlugins(compactor, host).map(forBuilds);
  const main: Plugin = {
    name: `${NAME}:vite`,
    apply: "build",
    // Each worker is a bundle of its own, with its own plugins.
    config: () => ({ worker: { plugins: forBundle } }),
    configResolved(resolved) {
      config = resolved;
      compactor.root = resolved.root;
    },
  };
  return [main, ...forBundle(), forBuilds(copiedModulesPlugin(compactor, host))];
}
