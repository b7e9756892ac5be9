// Looks for copied modules in the output folder, after each stage in which a plugin may copy some.

import { resolve } from "node:path";
import type { Plugin, PluginContext } from "rollup";
import { type Compactor, NAME } from "../core/compactor.js";
import { CopiedModules } from "../core/copies.js";
import { folderOf, type Host, warnThrough } from "./host.js";
import { importedModules, pathOfId, textsOf } from "./sources.js";

interface Build {
  since: number;
  folders: Map<string, CopiedModules>;
  /** The source files of the modules that the written code uses. */
  used: Map<string, Uint8Array>;
}

/** Its hooks come last of all, and end with the summary. */
export function copiedModulesPlugin(compactor: Compactor, host: Host): Plugin {
  // Vite can build several environments at once with one plugin.
  const builds = new Map<string | undefined, Build>();
  const nameOf = (context: PluginContext) =>
    (context as { environment?: { name: string } }).environment?.name;

  async function lookAgain(context: PluginContext, mayBeLast: boolean) {
    const [build, warn] = [builds.get(nameOf(context)), warnThrough(context)];
    if (!build) return;
    await compactor.guard(warn, async () => {
      for (const copies of build.folders.values()) {
        await copies.compact(warn);
        if (mayBeLast) await copies.settle(warn);
      }
    });
    if (!mayBeLast) return;
    for (const [path, bytes] of build.used) {
      if (!compactor.hasSeen(bytes) && !compactor.isExcluded(path))
        warn(`${compactor.labelOf(path)} is left as it is: its plugin does not put it in the output folder`);
    }
    build.used.clear();
    host.summarise(context);
  }

  return {
    name: `${NAME}:copied`,
    async buildStart() {
      if (!host.isOn(this)) return;
      builds.set(nameOf(this), { since: Date.now(), folders: new Map(), used: new Map() });
      // A file's time can lag the clock by a tick, so one written sooner would seem older than the build.
      await new Promise((done) => setTimeout(done, 20));
    },
    generateBundle: {
      order: "pre",
      async handler(options, bundle, isWrite) {
        const build = builds.get(nameOf(this));
        if (!build || !isWrite) return;
        const [folder, warn] = [folderOf(options), warnThrough(this)];
        await compactor.guard(warn, async () => {
          const sources = await importedModules(this);
          const ids = Object.values(bundle).flatMap((file) => (file.type === "chunk" ? file.moduleIds : []));
          const paths = new Set(ids.map((id) => resolve(pathOfId(id))));
          build.used = new Map([...sources].filter(([path]) => paths.has(path)));
          const origins = { publicFolders: host.publicFolders(), sources, since: build.since };
          const copies = build.folders.get(folder) ?? new CopiedModules(compactor, folder, origins);
          build.folders.set(folder, copies);
          await copies.compact(warn, () => textsOf(this, bundle));
        });
      },
    },
    writeBundle: {
      order: "post",
      sequential: true,
      handler() {
        return lookAgain(this, !host.isSureToClose);
      },
    },
    closeBundle: {
      order: "post",
      sequential: true,
      async handler() {
        await lookAgain(this, true);
        builds.delete(nameOf(this));
      },
    },
  };
}
