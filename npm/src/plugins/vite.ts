import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type * as Rollup from "rollup";
import type { Plugin, ResolvedConfig } from "vite";
import { copiedModulesPlugin } from "./bundle/copied.js";
import { bundlePlugins, emitMap, warnThrough } from "./bundle/plugins.js";
import { textsOf } from "./bundle/sources.js";
import { Compactor, NAME, WASM_FILE } from "./core/compactor.js";
import { forRequire } from "./core/export.js";
import { integrityTest, TEXT_FILE } from "./core/integrity.js";
import type { PluginOptions } from "./core/options.js";
import { type BuildFiles, toSlashes } from "./core/side-files.js";

export type { PluginOptions };

// Vite takes Rollup's plugins, and describes them with types of its own.
const forBuilds = (plugin: Rollup.Plugin) =>
  ({ ...plugin, apply: "build", enforce: "post" }) as unknown as Plugin;

/** Compacts every WebAssembly module of `vite build`. The development server is left alone. */
export default function regcompact(options?: PluginOptions): Plugin[] {
  const compactor = new Compactor(options);
  const forBundle = () => bundlePlugins(compactor, () => true).map(forBuilds);
  let config: ResolvedConfig;
  const main: Plugin = {
    name: `${NAME}:vite`,
    apply: "build",
    // Each worker is a bundle of its own, with its own plugins.
    config: () => ({ worker: { plugins: forBundle } }),
    configResolved(resolved) {
      config = resolved;
      compactor.root = resolved.root;
    },
    closeBundle() {
      compactor.finish((line) => {
        config.logger.info(`${NAME}: ${line}`);
      });
    },
  };
  const others = [publicFolderPlugin(compactor, () => config), copiedModulesPlugin(compactor, () => true)];
  return [main, ...forBundle(), ...others.map(forBuilds)];
}

/** Vite copies its public folder before it writes the bundle, so an asset of the same name replaces the copy. */
function publicFolderPlugin(compactor: Compactor, config: () => ResolvedConfig): Rollup.Plugin {
  return {
    name: `${NAME}:public`,
    generateBundle: {
      order: "pre",
      async handler(options, bundle) {
        const { publicDir } = config();
        const { build } =
          (this as { environment?: { config: ResolvedConfig } }).environment?.config ?? config();
        if (!publicDir || !build.copyPublicDir || !build.write || !existsSync(publicDir)) return;
        const files: BuildFiles = {
          has: (fileName) => names.has(fileName),
          read: (fileName) => readFileSync(join(publicDir, fileName)),
        };
        const isFile = (name: string) => statSync(join(publicDir, name), { throwIfNoEntry: false })?.isFile();
        const names = new Set(
          readdirSync(publicDir, { recursive: true, encoding: "utf8" }).filter(isFile).map(toSlashes),
        );
        const wasmNames = [...names].filter((fileName) => WASM_FILE.test(fileName) && !(fileName in bundle));
        if (wasmNames.length === 0) return;
        const publicTexts = [...names].filter((fileName) => TEXT_FILE.test(fileName)).map(files.read);
        const hasIntegrity = integrityTest([...(await textsOf(this, bundle)), ...publicTexts]);
        const modules = wasmNames.map((fileName) => ({
          bytes: files.read(fileName),
          path: join(publicDir, fileName),
          output: { fileName, files },
        }));
        for (const [{ output }, result] of await compactor.compactAll(
          modules,
          hasIntegrity,
          warnThrough(this),
        )) {
          this.emitFile({ type: "asset", fileName: output.fileName, source: result.wasm });
          emitMap(this, options, bundle, output.fileName, result);
        }
      },
    },
  };
}

const required = forRequire(regcompact);
export { required as "module.exports" };
