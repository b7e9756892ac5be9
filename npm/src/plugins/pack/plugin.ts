// The plugin for webpack, and for Rspack, which has the same hooks.

import { join } from "node:path";
import type { Compilation, Compiler, WebpackPluginInstance } from "webpack";
import { Compactor, NAME, type Result, type Warn } from "../core/compactor.js";
import { CopiedModules } from "../core/copies.js";
import { compactSource } from "../core/loading.js";
import type { Settings } from "../core/options.js";
import { Assets, outputFolderOf } from "./assets.js";
import type { Load } from "./loader.js";
import { loaderRules } from "./rules.js";

/** What a tool that is built on the bundler knows better. */
export interface Host {
  publicFolders?: string[];
  tell?: (line: string) => void;
}

export function packPlugin(settings: Settings, host: Host = {}): WebpackPluginInstance {
  // Each compiler that shares the plugin has its own state.
  return {
    apply(compiler) {
      if (compiler.options.mode !== "development") install(compiler, new Compactor(settings), host);
    },
  };
}

function install(compiler: Compiler, compactor: Compactor, host: Host): void {
  compactor.root = compiler.context;
  // Merely importing the development server sets the variable, but it serves only in watch mode.
  const isOn = () => !(compiler.watchMode && process.env.WEBPACK_SERVE);
  let results: Result[] = [];
  const load: Load = async (bytes, path, warn) => {
    const loaded = await compactSource(compactor, bytes, path, warn);
    results.push(...loaded.results);
    return loaded.bytes;
  };
  compiler.options.module.rules.push(...loaderRules({ load }, isOn));

  const { Compilation, WebpackError } = compiler.webpack;
  async function step(compilation: Compilation, work: (warn: Warn) => Promise<unknown>) {
    const warn: Warn = (message) => compilation.warnings.push(new WebpackError(`${NAME}: ${message}`));
    if (!isOn()) return;
    await compactor
      .guard(warn, () => work(warn))
      .catch((error: unknown) => {
        compilation.errors.push(error as Error);
      });
  }

  compiler.hooks.thisCompilation.tap(NAME, (compilation) => {
    const assets = new Assets(compilation, compactor);
    const at = (stage: number, work: (warn: Warn) => Promise<unknown>) => {
      compilation.hooks.processAssets.tapPromise({ name: NAME, stage }, () => step(compilation, work));
    };
    // Source maps, pages, integrity hashes, content hashes and compressed copies come at later stages.
    at(Compilation.PROCESS_ASSETS_STAGE_OPTIMIZE_SIZE, async (warn) => {
      await assets.settle(results, false, warn);
      results.push(...(await assets.compactUnseen(warn)));
    });
    // By now the pages exist too.
    at(Compilation.PROCESS_ASSETS_STAGE_OPTIMIZE_HASH - 1, async (warn) => {
      await assets.emitMaps(await assets.settle(results, true, warn));
    });
  });
  // Rsbuild and Create React App copy a public folder by themselves.
  compiler.hooks.afterEmit.tapPromise(NAME, (compilation) =>
    step(compilation, (warn) => {
      const { publicFolders = [join(compiler.context, "public")] } = host;
      const folder = outputFolderOf(compilation);
      return new CopiedModules(compactor, folder, { publicFolders }).compact(warn);
    }),
  );
  compiler.hooks.done.tap(NAME, () => {
    results = [];
    compactor.summarise((line) => {
      if (host.tell) host.tell(`${NAME}: ${line}`);
      else compiler.getInfrastructureLogger(NAME).info(line);
    });
  });
}
