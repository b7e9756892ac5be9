import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Plugin, PluginContext } from "rollup";
import { copiedModulesPlugin } from "./bundle/copied.js";
import { bundlePlugins, warnThrough } from "./bundle/plugins.js";
import { writeWhole } from "./core/cache.js";
import { Compactor, NAME, WASM_FILE } from "./core/compactor.js";
import { digest } from "./core/digest.js";
import { forRequire } from "./core/export.js";
import type { PluginOptions } from "./core/options.js";

export type { PluginOptions };

// Rollup's development servers run it in watch mode.
const isOn = (context: PluginContext) => !context.meta.watchMode;

/** Compacts every WebAssembly module of a build. Watch mode is left alone. */
export default function regcompact(options?: PluginOptions): Plugin[] {
  const compactor = new Compactor(options);
  const summary: Plugin = {
    name: NAME,
    generateBundle: {
      order: "post",
      handler() {
        compactor.finish((line) => {
          this.info(line);
        });
      },
    },
  };
  return [
    redirectForUrlPlugin(compactor),
    ...bundlePlugins(compactor, isOn),
    copiedModulesPlugin(compactor, isOn),
    summary,
  ];
}

/** @rollup/plugin-url copies files past the bundle, so it is handed a compacted copy of each. */
function redirectForUrlPlugin(compactor: Compactor): Plugin {
  let isNeeded = false;
  let temporary: Promise<string> | undefined;
  return {
    name: `${NAME}:redirect`,
    buildStart({ plugins }) {
      const names = plugins.map((plugin) => plugin.name);
      isNeeded = isOn(this) && names.includes("url") && !names.includes("wasm");
    },
    resolveId: {
      order: "pre",
      async handler(source, importer, options) {
        if (!isNeeded) return null;
        const resolved = await this.resolve(source, importer, options);
        if (!resolved || resolved.external || !WASM_FILE.test(resolved.id)) return resolved;
        const bytes = await readFile(resolved.id).catch(() => undefined);
        const result = bytes && (await compactor.compact({ bytes, path: resolved.id }, warnThrough(this)));
        if (!result) return resolved;
        const folder = compactor.cacheFolder ?? (await (temporary ??= mkdtemp(join(tmpdir(), `${NAME}-`))));
        const id = join(folder, "modules", digest(result.wasm).slice(0, 16), basename(resolved.id));
        await writeWhole(id, result.wasm);
        return { ...resolved, id };
      },
    },
    async closeBundle() {
      if (temporary) await rm(await temporary, { recursive: true, force: true });
      temporary = undefined;
    },
  };
}

const required = forRequire(regcompact);
export { required as "module.exports" };
