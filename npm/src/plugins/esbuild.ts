import { readFile, writeFile } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import type { BuildResult, OnEndResult, Plugin, PluginBuild } from "esbuild";
import { Compactor, NAME, type Result, WASM_FILE } from "./core/compactor.js";
import { digest } from "./core/digest.js";
import { forRequire } from "./core/export.js";
import type { PluginOptions } from "./core/options.js";
import { withoutQuery } from "./core/side-files.js";

export type { PluginOptions };

/**
 * Compacts every WebAssembly module that esbuild loads. A plugin cannot tell `serve` from `build`, so it
 * stands aside if `NODE_ENV` is `development`, in `define` or in the environment.
 */
export default function regcompact(options?: PluginOptions): Plugin {
  // Bad options fail here, in any mode. Each build that shares the plugin has its own state.
  new Compactor(options);
  return {
    name: NAME,
    setup(build) {
      const mode = build.initialOptions.define?.["process.env.NODE_ENV"] ?? process.env.NODE_ENV ?? "";
      if (!/^["']?development["']?$/.test(mode))
        install(build, new Compactor(options), options?.strict ?? false);
    },
  };
}

function install(build: PluginBuild, compactor: Compactor, isStrict: boolean): void {
  const settings = build.initialOptions;
  compactor.root = settings.absWorkingDir ?? process.cwd();
  // It tells where each module went.
  settings.metafile = true;
  const withSources =
    !!settings.sourcemap && settings.sourcemap !== "external" && settings.sourcesContent !== false;
  const loaded = new Map<string, Result | undefined>();

  build.onLoad({ filter: WASM_FILE, namespace: "file" }, async ({ path, with: attributes }) => {
    // With no loader of esbuild's own, the file is another plugin's.
    const hasLoader = Object.keys(settings.loader ?? {}).some((extension) => path.endsWith(extension));
    if (!hasLoader && attributes.type !== "bytes") return undefined;
    const [bytes, warnings] = [await readFile(path), [] as { text: string }[]];
    const result = await compactor.compact({ bytes, path, takesMap: true }, (text) =>
      warnings.push({ text }),
    );
    loaded.set(path, result);
    return { contents: result?.wasm ?? bytes, loader: "default", warnings };
  });

  build.onEnd(async (result): Promise<OnEndResult> => {
    const missed: { text: string }[] = [];
    for (const [output, { inputs }] of Object.entries(result.metafile?.outputs ?? {})) {
      const [input] = Object.keys(inputs);
      if (input === undefined || !WASM_FILE.test(output)) continue;
      const [source, path] = [resolve(compactor.root, withoutQuery(input)), resolve(compactor.root, output)];
      if (!loaded.has(source)) missed.push({ text: `${input} is left as it is: another plugin loads it` });
      const map = loaded.get(source)?.newMap?.(dirname(path), basename(path), withSources);
      if (map)
        await addOutput(result, resolve(dirname(path), map.fileName), map.text, settings.write !== false);
    }
    loaded.clear();
    compactor.finish((line) => {
      if (!["silent", "error"].includes(settings.logLevel ?? "")) console.error(`${NAME}: ${line}`);
    });
    return isStrict ? { errors: missed } : { warnings: missed };
  });
}

async function addOutput(result: BuildResult, path: string, text: string, isWritten: boolean): Promise<void> {
  if (isWritten) await writeFile(path, text);
  else result.outputFiles?.push({ path, text, contents: Buffer.from(text), hash: digest(text).slice(0, 11) });
}

const required = forRequire(regcompact);
export { required as "module.exports" };
