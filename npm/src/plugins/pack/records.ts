// Carries results from a loader in another process to the last look at the build, by way of files.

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

export async function compactAndRecord(
  { settings, exclude, folder }: Recording,
  root: string,
  bytes: Buffer,
  path: string,
  warn: Warn,
): Promise<Buffer> {
  const compactor = new Compactor(
    settingsOf({
      ...settings,
      exclude: exclude && new RegExp(exclude.source, exclude.flags),
    }),
  );
  compactor.root = root;
  const loaded = await compactSource(compactor, bytes, path, warn);
  // With no record, the module could not be put back.
  const record = async () => {
    await writeEntry(join(root, folder), digest(path), loaded.results);
    return loaded.bytes;
  };
  return (await compactor.guard(warn, record)) ?? bytes;
}

/** Some may be of files that the build no longer has. */
export async function readRecords(folder: string): Promise<Result[]> {
  const records = await Promise.all((await listFiles(folder)).map((key) => readEntry(folder, key)));
  return records.flatMap((results) => (results ?? []) as Result[]);
}
