import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { BuildOptions, BuildResult, Loader, OnLoadArgs, Plugin, PluginBuild } from "esbuild";
import { Compactor, NAME, type Published, type Result, type Warn } from "./core/compactor.js";
import { digest } from "./core/digest.js";
import { asBuffer, readIfThere, SCRIPT_FILE, WASM_FILE, writeWhole } from "./core/files.js";
import { compactSource } from "./core/loading.js";
import { type PluginOptions, settingsOf } from "./core/options.js";
import { type Output, outputsOnDisk, settle, textsNear } from "./core/outputs.js";
import { modulesOf, mayHoldModule } from "./core/scripts.js";

export type { PluginOptions };

/**
 * Compacts every WebAssembly module that esbuild loads. A plugin cannot tell `serve` from `build`, so it
 * stands aside if `NODE_ENV` is `development`, in `define` or in the environment.
 */
export default function regcompact(options?: PluginOptions): Plugin {
  // Each build that shares the plugin has its own state.
  const checked = settingsOf(options);
  return {
    name: NAME,
    setup(build) {
      const mode = build.initialOptions.define?.["process.env.NODE_ENV"] ?? process.env.NODE_ENV ?? "";
      if (!/^["']?development["']?$/.test(mode)) install(build, new Compactor(checked));
    },
  };
}

/** As in `with { type: "bytes" }`, which esbuild leaves to the plugin that loads the file. */
const typeOf = (file: OnLoadArgs) => (file as Partial<OnLoadArgs>).with?.type;

function install(build: PluginBuild, compactor: Compactor): void {
  const settings = build.initialOptions;
  // esbuild's paths start from the real folder.
  compactor.root = realpathSync(settings.absWorkingDir ?? process.cwd());
  // It tells which files were written.
  settings.metafile = true;
  let loaded: Result[] = [];

  async function load(path: string, bytes: Buffer | undefined, loader: Loader = "default") {
    const warnings: { text: string }[] = [];
    const source = bytes && (await compactSource(compactor, bytes, path, (text) => warnings.push({ text })));
    loaded.push(...(source?.results ?? []));
    return { contents: source?.bytes, loader, warnings };
  }

  build.onLoad({ filter: WASM_FILE, namespace: "file" }, async (file) => {
    // With no loader of esbuild's own, the file is another plugin's.
    const hasLoader = Object.keys(settings.loader ?? {}).some((extension) => file.path.endsWith(extension));
    if (typeOf(file) === "bytes") return load(file.path, await readIfThere(file.path), "binary");
    return hasLoader ? load(file.path, await readIfThere(file.path)) : undefined;
  });

  // Only one plugin can load a file, and a later one may be meant to transform scripts.
  const isLast = settings.plugins?.at(-1)?.name === NAME;
  if (isLast) {
    build.onLoad({ filter: SCRIPT_FILE, namespace: "file" }, async (file) => {
      const bytes = (typeOf(file) ?? "json") === "json" ? await readIfThere(file.path) : undefined;
      if (!bytes || !mayHoldModule(bytes)) return undefined;
      return load(file.path, bytes, typeOf(file) ? "json" : "default");
    });
  }

  build.onEnd(async (result) => {
    const [results, warnings] = [loaded, [] as { text: string }[]];
    const warn: Warn = (text) => warnings.push({ text });
    loaded = [];
    await compactor.guard(warn, async () => {
      const outputs = await outputsOf(compactor.root, settings, result);
      await tellOfMissed(compactor, outputs, result, isLast, warn);
      if (results.length === 0) return;
      const folder = resolve(compactor.root, settings.outdir ?? dirname(settings.outfile ?? ""));
      const others = await textsNear(
        folder,
        outputs.map(({ name }) => name),
      );
      for (const [shipped, files] of await settle(compactor, results, [...outputs, ...others], warn)) {
        for (const { name } of files) {
          const map = await compactor.mapFor(shipped, dirname(name), basename(name), publishedBy(settings));
          if (map) await addOutput(settings, result, join(dirname(name), map.fileName), map.text);
        }
      }
    });
    compactor.summarise((line) => {
      if (!["silent", "error"].includes(settings.logLevel ?? "")) console.error(`${NAME}: ${line}`);
    });
    return { warnings };
  });
}

function publishedBy({ sourcemap, sourcesContent }: BuildOptions): Published {
  if (!sourcemap || sourcemap === "external") return "nothing";
  return sourcesContent === false ? "positions" : "sources";
}

async function outputsOf(root: string, settings: BuildOptions, result: BuildResult): Promise<Output[]> {
  if (result.outputFiles) {
    return result.outputFiles.map((file) => ({
      name: file.path,
      bytes: file.contents,
      replace: (bytes) => (file.contents = bytes),
    }));
  }
  // With neither, the bundle went to the standard output.
  const written = (settings.outdir ?? settings.outfile) ? Object.keys(result.metafile?.outputs ?? {}) : [];
  return outputsOnDisk(written.filter((name) => !name.endsWith(".map")).map((name) => resolve(root, name)));
}

async function tellOfMissed(
  compactor: Compactor,
  outputs: Output[],
  { metafile }: BuildResult,
  isLast: boolean,
  warn: Warn,
): Promise<void> {
  const obstacle = "another plugin loads it";
  const forScripts = isLast ? obstacle : `list ${NAME} last, so that it can load scripts`;
  for (const [output, { inputs }] of Object.entries(metafile?.outputs ?? {})) {
    const bytes = outputs.find(({ name }) => name === resolve(compactor.root, output))?.bytes;
    if (bytes && WASM_FILE.test(output)) {
      await compactor.compact({ bytes, path: Object.keys(inputs)[0] ?? output, obstacle }, warn);
    } else if (bytes && SCRIPT_FILE.test(output)) {
      for (const module of await modulesOf({ bytes: asBuffer(bytes), path: output })) {
        // What keeps a module as it is was told when its script was loaded.
        if (!module.obstacle) await compactor.compact({ ...module, obstacle: forScripts }, warn);
      }
    }
  }
}

async function addOutput(settings: BuildOptions, result: BuildResult, path: string, text: string) {
  if (settings.write !== false) await writeWhole(path, text);
  else result.outputFiles?.push({ path, text, contents: Buffer.from(text), hash: digest(text).slice(0, 11) });
}
