// Turbopack takes no plugins. So a loader compacts each module, and Next's hook after the compilation has the
// last look. The same serves `next build --webpack`.

import { join } from "node:path";
import { Compactor, NAME, type Warn } from "./core/compactor.js";
import { listPaths, SCRIPT_FILE, WASM_FILE } from "./core/files.js";
import { type PluginOptions, settingsOf } from "./core/options.js";
import { isModuleOrText, outputsOnDisk, settle } from "./core/outputs.js";
import { START_OF_MODULE } from "./core/scripts.js";
import { collectRecords, type Recording } from "./pack/records.js";
import { LOADER, loaderRules } from "./pack/rules.js";

export type { PluginOptions };

interface Folders {
  projectDir: string;
  distDir: string;
}

interface WebpackConfig {
  module: { rules: unknown[] };
}

/** The parts of Next's configuration that are read or extended. */
interface Config {
  output?: string;
  distDir?: string;
  turbopack?: { rules?: object };
  webpack?: ((config: WebpackConfig, context: { dev: boolean }) => WebpackConfig) | null;
  compiler?: { runAfterProductionCompile?: (folders: Folders) => Promise<void> };
}

const IN_PUBLIC =
  "Next.js serves the public folder as it is; import the module, or run the command on it and exclude it";

/**
 * Returns a wrapper for Next's configuration, or for a function that gives it. `next build` then compacts every
 * WebAssembly module that the code imports. `next dev` is left alone.
 */
export default function regcompact(
  options: PluginOptions = {},
): <Given extends object>(config: Given) => Given {
  const checked = settingsOf(options);
  const wrap = (given: unknown): unknown => {
    if (typeof given === "function")
      return async (...args: unknown[]) => wrap(await Reflect.apply(given, null, args));
    return given instanceof Promise ? given.then(wrap) : extend(given ?? {}, options, new Compactor(checked));
  };
  return (config) => wrap(config) as typeof config;
}

function extend(config: Config, options: PluginOptions, compactor: Compactor): Config {
  // For an export, `distDir` names the site, and the build stays in the usual folder.
  const folder = join((config.output !== "export" && config.distDir) || ".next", "cache", NAME);
  const exclude = options.exclude && { source: options.exclude.source, flags: options.exclude.flags };
  const settings = { ...options, exclude: undefined };
  // Turbopack refuses an option that is undefined.
  const recording = JSON.parse(JSON.stringify({ settings, exclude, folder })) as Recording;
  const rule = (condition: object) => ({
    condition: { all: ["production", condition] },
    loaders: [{ loader: LOADER, options: recording }],
  });
  const ours = [rule({ path: WASM_FILE }), rule({ path: SCRIPT_FILE, content: START_OF_MODULE })];
  return {
    ...config,
    // The key is a pattern for every file, and unlikely to be one of the project's own.
    turbopack: { ...config.turbopack, rules: { "*{,.wasm}": ours, ...config.turbopack?.rules } },
    webpack(given, context) {
      const webpack = config.webpack?.(given, context) ?? given;
      if (!context.dev) webpack.module.rules.push(...loaderRules(recording));
      return webpack;
    },
    compiler: {
      ...config.compiler,
      async runAfterProductionCompile(folders) {
        await finish(compactor, folders, folder);
        await config.compiler?.runAfterProductionCompile?.(folders);
      },
    },
  };
}

async function finish(
  compactor: Compactor,
  { projectDir, distDir }: Folders,
  records: string,
): Promise<void> {
  compactor.root = projectDir;
  const warn: Warn = (message) => {
    console.warn(`${NAME}: ${message}`);
  };
  await compactor.guard(warn, async () => {
    const inPublic = await listPaths(join(projectDir, "public"));
    for (const path of inPublic.filter((path) => WASM_FILE.test(path) && !compactor.isExcluded(path)))
      warn(`${compactor.labelOf(path)} is left as it is: ${IN_PUBLIC}`);

    const results = await collectRecords(join(projectDir, records));
    if (results.length === 0) return;
    const built = await Promise.all(["static", "server"].map((name) => listPaths(join(distDir, name))));
    await settle(compactor, results, await outputsOnDisk(built.flat().filter(isModuleOrText)), warn);
  });
  compactor.summarise((line) => {
    console.log(`${NAME}: ${line}`);
  });
}
