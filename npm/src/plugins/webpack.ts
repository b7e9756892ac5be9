import { fileURLToPath } from "node:url";
import type { Compilation, Compiler, WebpackPluginInstance } from "webpack";
import { Compactor, NAME, type Result, WASM_FILE } from "./core/compactor.js";
import { digest } from "./core/digest.js";
import { forRequire } from "./core/export.js";
import { integrityTest, TEXT_FILE } from "./core/integrity.js";
import type { PluginOptions } from "./core/options.js";
import type { BuildFiles } from "./core/side-files.js";
import type { LoaderOptions } from "./webpack-loader.js";

export type { PluginOptions };

/** Compacts every WebAssembly module of a build. Development mode and `webpack serve` are left alone. */
export default function regcompact(options?: PluginOptions): WebpackPluginInstance {
  // Bad options fail here, in any mode. Each compiler that shares the plugin has its own state.
  new Compactor(options);
  return {
    apply(compiler) {
      if (compiler.options.mode !== "development" && !process.env.WEBPACK_SERVE)
        install(compiler, new Compactor(options));
    },
  };
}

function install(compiler: Compiler, compactor: Compactor): void {
  compactor.root = compiler.context;
  /** What the loader has made, by the digest of the new module. */
  const loaded = new Map<string, Result>();
  const options: LoaderOptions = {
    async compact(bytes, path, warn) {
      const result = await compactor.compact({ bytes, path, takesMap: true }, warn);
      if (result) loaded.set(digest(result.wasm), result);
      return result?.wasm ?? bytes;
    },
  };
  const loader = fileURLToPath(new URL("webpack-loader.js", import.meta.url));
  compiler.options.module.rules.push({ test: WASM_FILE, enforce: "pre", use: [{ loader, options }] });

  compiler.hooks.thisCompilation.tap(NAME, (compilation) => {
    // Content hashes, integrity hashes and compressed copies come at later stages.
    const stage = compiler.webpack.Compilation.PROCESS_ASSETS_STAGE_OPTIMIZE_SIZE;
    compilation.hooks.processAssets.tapPromise({ name: NAME, stage }, async () => {
      await finishAssets(compilation, compactor, loaded).catch((error: unknown) => {
        compilation.errors.push(error as Error);
      });
    });
  });
  compiler.hooks.done.tap(NAME, () => {
    loaded.clear();
    compactor.finish((line) => {
      compiler.getInfrastructureLogger(NAME).info(line);
    });
  });
}

/** Emits the maps of loaded modules, and compacts the modules that no loader saw, such as copied ones. */
async function finishAssets(
  compilation: Compilation,
  compactor: Compactor,
  loaded: Map<string, Result>,
): Promise<void> {
  const { sources, WebpackError } = compilation.compiler.webpack;
  const sourceOf = (contents: string | Uint8Array) => new sources.RawSource(Buffer.from(contents));
  const files: BuildFiles = {
    has: (fileName) => compilation.getAsset(fileName) !== undefined,
    read: (fileName) => compilation.getAsset(fileName)?.source.buffer() ?? new Uint8Array(),
  };
  const withoutQuery = (name: string) => name.replace(/\?.*/s, "");
  const modules = compilation
    .getAssets()
    .filter(({ name, info }) =>
      [name, info.sourceFilename ?? ""].some((each) => WASM_FILE.test(withoutQuery(each))),
    )
    .map(({ name, info }) => ({
      bytes: files.read(name),
      path: info.sourceFilename ?? name,
      output: { fileName: name, files },
    }));

  const { devtool } = compilation.options;
  const withSources = typeof devtool === "string" && !/nosources|hidden/.test(devtool);
  const unseen = modules.filter(({ bytes, output }) => {
    const result = loaded.get(digest(bytes));
    const map = result?.newMap?.(
      compilation.getPath(compilation.options.output.path),
      withoutQuery(output.fileName),
      withSources,
    );
    if (map && !files.has(map.fileName))
      compilation.emitAsset(map.fileName, sourceOf(map.text), { development: true });
    return !result;
  });
  if (unseen.length === 0) return;
  const hasIntegrity = integrityTest(
    Object.keys(compilation.assets)
      .filter((name) => TEXT_FILE.test(name))
      .map(files.read),
  );
  const warn = (message: string) => compilation.warnings.push(new WebpackError(`${NAME}: ${message}`));
  for (const [{ output }, { wasm, replacedMap }] of await compactor.compactAll(unseen, hasIntegrity, warn)) {
    compilation.updateAsset(output.fileName, sourceOf(wasm));
    if (replacedMap) compilation.updateAsset(replacedMap.fileName, sourceOf(replacedMap.text));
  }
}

const required = forRequire(regcompact);
export { required as "module.exports" };
