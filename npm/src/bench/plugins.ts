// The rows of the plugins: a build with the plugin and no cache, less the same build without it.

import { createRsbuild, type RsbuildPlugin } from "@rsbuild/core";
import { rspack, type RspackPluginInstance } from "@rspack/core";
import * as esbuild from "esbuild";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { rolldown, type Plugin as RolldownPlugin } from "rolldown";
import { type Plugin, rollup } from "rollup";
import * as vite from "vite";
import webpack from "webpack";
import { write } from "./install.js";
import { type Row, time } from "./time.js";

const OPTIONS = { cache: false, strict: true };

/** The package must be installed in `root`. */
export function pluginRows(root: string): Record<string, Row> {
  const load = createRequire(join(root, "main.js"));
  const [entry, dist] = [join(root, "main.js"), join(root, "dist")];
  write(join(root, "package.json"), "{}");
  write(entry, 'console.log(new URL("./app.wasm", import.meta.url));');
  write(join(root, "import.js"), 'import url from "./app.wasm"; console.log(url);');
  write(join(root, "pages/index.js"), 'import "../main.js"; export default function Page() { return null; }');

  const emit: Plugin = {
    name: "emit",
    buildStart() {
      this.emitFile({ type: "asset", name: "app.wasm", source: readFileSync(join(root, "app.wasm")) });
    },
  };
  const packed = { mode: "production", context: root, entry, output: { path: dist } } as const;
  const checked = (stats?: { hasErrors: () => boolean; toString: () => string }) => {
    if (stats?.hasErrors()) throw new Error(stats.toString());
  };
  const builds: Record<string, (plugins: unknown[]) => unknown> = {
    vite: (plugins) =>
      vite.build({
        root,
        logLevel: "silent",
        plugins: plugins as vite.Plugin[],
        build: { rolldownOptions: { input: entry } },
      }),
    rollup: async (plugins) =>
      (await rollup({ input: entry, logLevel: "silent", plugins: [emit, plugins as Plugin[]] })).write({
        dir: dist,
      }),
    rolldown: async (plugins) =>
      (
        await rolldown({ input: entry, logLevel: "silent", plugins: [emit, ...plugins] as RolldownPlugin[] })
      ).write({ dir: dist }),
    webpack: (plugins) =>
      promisify<webpack.Configuration, webpack.Stats | undefined>(webpack)({
        ...packed,
        infrastructureLogging: { level: "none" },
        plugins: plugins as webpack.WebpackPluginInstance[],
      }).then(checked),
    rspack(plugins) {
      const compiler = rspack({
        ...packed,
        infrastructureLogging: { level: "none" },
        plugins: plugins as RspackPluginInstance[],
      });
      return promisify(compiler.run.bind(compiler))().then(checked);
    },
    async rsbuild(plugins) {
      const config = {
        logLevel: "silent",
        source: { entry: { index: entry } },
        plugins: plugins as RsbuildPlugin[],
      } as const;
      await (await createRsbuild({ cwd: root, config })).build();
    },
    esbuild: (plugins) =>
      esbuild.build({
        entryPoints: [join(root, "import.js")],
        outdir: dist,
        bundle: true,
        loader: { ".wasm": "file" },
        logLevel: "silent",
        plugins: plugins as esbuild.Plugin[],
      }),
    next(plugins) {
      const config = JSON.stringify({ turbopack: { root: dirname(root) } });
      const wrap = plugins.length > 0 ? `require("wasm-regcompact/next")(${JSON.stringify(OPTIONS)})` : "";
      write(join(root, "next.config.js"), `module.exports = ${wrap}(${config});`);
      rmSync(join(root, ".next"), { recursive: true, force: true });
      const env = { ...process.env, NEXT_TELEMETRY_DISABLED: "1" };
      execFileSync(process.execPath, [load.resolve("next/dist/bin/next"), "build"], {
        cwd: root,
        env,
        stdio: "pipe",
      });
    },
  };

  const rowOf =
    (name: string, build: (plugins: unknown[]) => unknown): Row =>
    async (module) => {
      cpSync(module, join(root, "app.wasm"));
      const plugin = load(`wasm-regcompact/${name}`) as (options: object) => unknown;
      const without = await time(() => build([]));
      return (await time(() => build([plugin(OPTIONS)]))) - without;
    };
  return Object.fromEntries(
    Object.entries(builds).map(([name, build]) => [`The plugin \`${name}\``, rowOf(name, build)]),
  );
}
