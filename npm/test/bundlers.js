// Builds ROOT/main.js into ROOT/dist with each bundler. The plugin is left out if it gets no options.

import { readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { filesIn, installed } from "./support.js";

function bundler(name, load, run, importOf = (path) => path) {
  async function build(root, options, settings = {}) {
    // Rollup has no other notion of a root.
    process.chdir(root);
    const plugins = options ? [(await installed(`wasm-regcompact/${name}`)).default(options)] : [];
    const told = { log: [], warnings: [] };
    rmSync(join(root, "dist"), { recursive: true, force: true });
    await run(await load(), root, plugins, settings, told);
    return { files: filesIn(join(root, "dist")), ...told };
  }
  return { name, build, importOf };
}

async function runVite(
  vite,
  root,
  plugins,
  { sourcemap, before = [], after = [], page, build, output, ...config },
  { log, warnings },
) {
  const customLogger = vite.createLogger("silent");
  customLogger.info = (line) => line.startsWith("wasm-regcompact") && log.push(line);
  customLogger.warn = customLogger.warnOnce = (line) => warnings.push(line);
  const input = join(root, page ? "index.html" : "main.js");
  const checks = vite.rolldownVersion && { checks: { pluginTimings: false } };
  const rollupOptions = { input, output, ...checks };
  const all = {
    root,
    configFile: false,
    logLevel: "warn",
    customLogger,
    plugins: [...before, plugins, ...after],
  };
  await vite.build({ ...all, build: { sourcemap, rollupOptions, ...build }, ...config });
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
  { rollup, rolldown },
  root,
  plugins,
  { sourcemap, before = [emitAssets], after = [], output },
  { log, warnings },
) {
  const onLog = (level, { message }) => (level === "warn" ? warnings : log).push(message);
  const checks = rolldown && { checks: { pluginTimings: false } };
  const all = { input: "main.js", plugins: [before, plugins, after], onLog, ...checks };
  const bundle = await (rollup ?? rolldown)(all);
  await bundle.write({ dir: "dist", entryFileNames: "[name]-[hash].js", sourcemap, ...output });
  await bundle.close();
}

async function runWebpack(
  { default: webpack, rspack = webpack },
  root,
  plugins,
  { sourcemap, before = [], type = "asset/resource", ...config },
  { log, warnings },
) {
  const stats = await promisify(rspack)({
    context: root,
    entry: "./main.js",
    devtool: sourcemap ? "source-map" : false,
    performance: false,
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

async function runEsbuild(
  esbuild,
  root,
  plugins,
  { before = [], after = [], ...settings },
  { log, warnings },
) {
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
      plugins: [...before, ...plugins, ...after],
      ...settings,
    });
    warnings.push(...result.warnings.map((warning) => warning.text));
  } finally {
    console.error = error;
  }
}

const withQuery = (path) => `${path}?url`;

export const BUNDLERS = {
  vite: bundler("vite", () => import("vite"), runVite, withQuery),
  rollup: bundler("rollup", () => import("rollup"), runRollup),
  rolldown: bundler("rolldown", () => import("rolldown"), runRollup),
  webpack: bundler("webpack", () => import("webpack"), runWebpack),
  rspack: bundler("rspack", () => import("@rspack/core"), runWebpack),
  esbuild: bundler("esbuild", () => import("esbuild"), runEsbuild),
};

const oldest = (name) => async () => (await import("./projects/oldest.js")).load(name);

/** The lowest versions that package.json allows. */
export const OLDEST = {
  vite: bundler("vite", oldest("vite"), runVite, withQuery),
  rollup: bundler("rollup", oldest("rollup"), runRollup),
  webpack: bundler("webpack", oldest("webpack"), runWebpack),
  "@rspack/core": bundler("rspack", oldest("rspack"), runWebpack),
  esbuild: bundler("esbuild", oldest("esbuild"), runEsbuild),
};
