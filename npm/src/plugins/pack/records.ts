// Carries results from a loader in another process to the last look at the build, by way of files.

import { rm } from "node:fs/promises";
import { join } from "node:path";
import { readEntry, writeEntry } from "../core/cache.js";
import { Compactor, type Result, type Warn } from "../core/compactor.js";
import { digest } from "../core/digest.js";
import { listFiles } from "../core/files.js";
import { compactSource } from "../core/loading.js";
import { type PluginOptions, settingsOf } from "../core/options.js";

export interface Recording {
  /** All but `exclude`, which JSON cannot hold. */
  settings: PluginOptions;
  exclude?: { source: string; flags: string };
  /** From the project's folder. It must last as long as the bundler's cache of the loader's results. */
  folder: string;
}

/**
 * The client and the server each load a module, in processes that share their work through a cache. With
 * `cache: false` it is this one, in the folder of the records, and lasts for one build.
 */
const BUILD_CACHE = "build";

export async function compactAndRecord(
  { settings, exclude, folder }: Recording,
  root: string,
  bytes: Buffer,
  path: string,
  warn: Warn,
): Promise<Buffer> {
  const isCacheTemporary = settings.cache === false;
  const compactor = new Compactor(
    settingsOf({
      ...settings,
      cache: isCacheTemporary ? join(folder, BUILD_CACHE) : settings.cache,
      exclude: exclude && new RegExp(exclude.source, exclude.flags),
    }),
  );
  compactor.root = root;
  const loaded = await compactSource(compactor, bytes, path, warn);
  // What another process of the same build has made is not from a cache.
  for (const { saving } of loaded.results) saving.wasCached &&= !isCacheTemporary;
  // With no record, the module could not be put back.
  const record = async () => {
    await writeEntry(join(root, folder), digest(path), loaded.results);
    return loaded.bytes;
  };
  return (await compactor.guard(warn, record)) ?? bytes;
}

/** Ends a build. Some records may be of files that it no longer has. */
export async function collectRecords(folder: string): Promise<Result[]> {
  await rm(join(folder, BUILD_CACHE), { recursive: true, force: true });
  const records = await Promise.all((await listFiles(folder)).map((key) => readEntry(folder, key)));
  return records.flatMap((results) => (results ?? []) as Result[]);
}
