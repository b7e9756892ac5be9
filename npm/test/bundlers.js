// Builds ROOT/main.js into ROOT/dist with each bundler. The plugin is left out if it gets no options.

import * as esbuild from "esbuild";
import { readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { rollup } from "rollup";
import * as vite from "vite";
import webpack from "webpack";
import { filesIn, installed } from "./support.js";

function bundler(name, run, importOf = (path) => path) {
  async function build(root, options, settings = {}) {
    // Rollup has no other notion of a root.
    process.chdir(root);
    const plugins = options ? [(await installed(`wasm-regcompact/${name}`)).default(options)] : [];
    const told = { log: [], warnings: [] };
    rmSync(join(root, "dist"), { recursive: true, force: true });
    await run(root, plugins, settings, told);
    return { files: filesIn(join(root, "dist")), ...told };
  }
  return { build, importOf };
}

async function runVite(
  root,
  plugins,
  { sourcemap, before = [], build, output, ...config },
  { log, warnings },
) {
  const customLogger = vite.createLogger("silent");
  customLogger.info = (line) => line.startsWith("wasm-regcompact") && log.push(line);
  customLogger.warn = customLogger.warnOnce = (line) => warnings.push(line);
  const rolldownOptions = { input: join(root, "main.js"), output, checks: { pluginTimings: false } };
  const all = { root, configFile: false, logLevel: "warn", customLogger, plugins: [...before, plugins] };
  await vite.build({ ...all, build: { sourcemap, rolldownOptions, ...build }, ...config });
}

/** The usual way for a Rollup plugin to emit an asset. */
const emitAssets = {
  name: "assets",
  load(id) {
    if (!id.endsWith(".wasm")) return null;
    const reference = this.emitFile({
      type: "asset",
      name: basename(id),
      originalFileName: id,
      source: readFileSync(id),
    });
    return `export default import.meta.ROLLUP_FILE_URL_${reference};`;
  },
};

async function runRollup(
  root,
  plugins,
  { sourcemap, before = [emitAssets], after = [], output },
  { log, warnings },
) {
  const onLog = (level, { message }) => (level === "warn" ? warnings : log).push(message);
  const bundle = await rollup({ input: "main.js", plugins: [before, plugins, after], onLog });
  await bundle.write({ dir: "dist", entryFileNames: "[name]-[hash].js", sourcemap, ...output });
  await bundle.close();
}

async function runWebpack(
  root,
  plugins,
  { sourcemap, before = [], type = "asset/resource", ...config },
  { log, warnings },
) {
  const stats = await promisify(webpack)({
    context: root,
    entry: "./main.js",
    devtool: sourcemap && "source-map",
    output: {
      path: join(root, "dist"),
      filename: "[name]-[contenthash].js",
      assetModuleFilename: "wasm/[hash][ext]",
      publicPath: "",
    },
    mode: "production",
    module: { rules: type ? [{ test: /\.wasm$/, type }] : [] },
    plugins: [...before, ...plugins],
    infrastructureLogging: { console: { info: (line) => log.push(line) } },
    ...config,
  });
  if (stats.hasErrors()) throw new Error(stats.toString("errors-only"));
  warnings.push(...stats.compilation.warnings.map((warning) => warning.message));
}

async function runEsbuild(root, plugins, { before = [], ...settings }, { log, warnings }) {
  const { error } = console;
  console.error = (line) => log.push(line);
  try {
    const result = await esbuild.build({
      absWorkingDir: root,
      entryPoints: ["main.js"],
      entryNames: "[name]-[hash]",
      assetNames: "wasm/[name]-[hash]",
      outdir: "dist",
      bundle: true,
      loader: { ".wasm": "file" },
      plugins: [...before, ...plugins],
      ...settings,
    });
    warnings.push(...result.warnings.map((warning) => warning.text));
  } finally {
    console.error = error;
  }
}

export const BUNDLERS = {
  vite: bundler("vite", runVite, (path) => `${path}?url`),
  rollup: bundler("rollup", runRollup),
  webpack: bundler("webpack", runWebpack),
  esbuild: bundler("esbuild", runEsbuild),
};
