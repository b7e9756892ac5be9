// Tells of the modules that another plugin has copied straight into the output folder.

import { readdir, readFile, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import type { Plugin, PluginContext } from "rollup";
import { type Compactor, NAME, WASM_FILE } from "../core/compactor.js";
import { warnThrough } from "./plugins.js";

const obstacle = "another plugin copied it past the bundle; import it instead, or run the command on it";

export function copiedModulesPlugin(compactor: Compactor, isOn: (context: PluginContext) => boolean): Plugin {
  const folders = new Set<string>();
  let started = 0;
  return {
    name: `${NAME}:copied`,
    buildStart() {
      // A file system's clock may lag by a few milliseconds.
      started = Date.now() - 20;
    },
    writeBundle({ dir }) {
      // A folder that holds the project has its sources too.
      if (dir && isOn(this) && !(compactor.root + sep).startsWith(resolve(dir) + sep))
        folders.add(resolve(dir));
    },
    async closeBundle() {
      for (const folder of folders) {
        folders.delete(folder);
        for (const name of (await readdir(folder, { recursive: true })).filter((name) =>
          WASM_FILE.test(name),
        )) {
          const path = join(folder, name);
          const file = await stat(path).catch(() => undefined);
          // Older files are left from other builds.
          if (!file?.isFile() || file.ctimeMs < started) continue;
          await compactor.compact({ bytes: await readFile(path), path, obstacle }, warnThrough(this));
        }
      }
    },
  };
}
