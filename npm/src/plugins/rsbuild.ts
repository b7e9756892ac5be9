import { resolve } from "node:path";
import type { RsbuildPlugin } from "@rsbuild/core";
import { NAME } from "./core/compactor.js";
import { type PluginOptions, settingsOf } from "./core/options.js";
import { packPlugin } from "./pack/plugin.js";

export type { PluginOptions };

/** Compacts every WebAssembly module of `rsbuild build`. The development server is left alone. */
export default function regcompact(options?: PluginOptions): RsbuildPlugin {
  const checked = settingsOf(options);
  return {
    name: NAME,
    apply: "build",
    setup(api) {
      api.modifyRspackConfig((config) => {
        const publicFolders = [api.getRsbuildConfig().server?.publicDir ?? {}]
          .flat()
          .map((folder) => resolve(api.context.rootPath, (folder && folder.name) || "public"));
        const tell = (line: string) => {
          api.logger.info(line);
        };
        config.plugins.push(packPlugin(checked, { publicFolders, tell }));
      });
    },
  };
}
