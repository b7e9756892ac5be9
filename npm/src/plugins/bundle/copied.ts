// Looks for copied modules in the output folder, after each stage in which a plugin may copy some.

import { resolve } from "node:path";
import type { Plugin, PluginContext } from "rollup";
import { type Compactor, NAME } from "../core/compactor.js";
import { CopiedModules } from "../core/copies.js";
import { holdsProject } from "../core/files.js";
import { findLeftovers, type Leftovers, nextFileTime } from "../core/leftovers.js";
import { folderOf, type Host, warnThrough } from "./host.js";
import { importedModules, pathOfId, textsOf } from "./sources.js";

interface Build {
  start: bigint | undefined;
  /** Both are by output folder. */
  leftovers: Map<string, Promise<Leftovers>>;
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
    buildStart: {
      order: "pre",
      sequential: true,
      async handler() {
        if (!host.isOn(this)) return;
        // There may be no folder for temporary files.
        const start = await nextFileTime().catch(() => undefined);
        builds.set(nameOf(this), { start, leftovers: new Map(), folders: new Map(), used: new Map() });
      },
    },
    renderStart: {
      order: "pre",
      sequential: true,
      async handler(options) {
        const [build, folder] = [builds.get(nameOf(this)), folderOf(options)];
        if (!build || (await holdsProject(folder, compactor.root))) return;
        // Several outputs can share a folder.
        if (!build.leftovers.has(folder)) build.leftovers.set(folder, findLeftovers(folder, build.start));
        await build.leftovers.get(folder);
      },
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
          const leftovers = await build.leftovers.get(folder);
          const origins = { publicFolders: host.publicFolders(), sources, leftovers };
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
