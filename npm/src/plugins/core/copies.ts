// Compacts the modules that reach the output folder past the bundler, such as those of a public folder.
//
// Which tool copies them, and when, differs from one framework and version to the next. So this goes by what
// is in the folder, and is asked to look after each stage.

import { readFileSync } from "node:fs";
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import zlib from "node:zlib";
import type { Compactor, Module, Result, Warn } from "./compactor.js";
import {
  holdsProject,
  isSame,
  listFiles,
  readAll,
  readIfThere,
  real,
  SCRIPT_FILE,
  TEXT_FILE,
  WASM_FILE,
  writeWhole,
} from "./files.js";
import type { Leftovers } from "./leftovers.js";
import { isModuleOrText, outputsOnDisk, settle } from "./outputs.js";
import { modulesOf } from "./scripts.js";
import { type BuildFiles, COMPRESSED } from "./side-files.js";

export interface Origins {
  /** Folders whose files keep their names in the output. */
  publicFolders: string[];
  /** Modules that the build reads, by their paths. */
  sources?: Map<string, Uint8Array>;
  /** Any other module is taken unless it is among these. Without them, none is. */
  leftovers?: Leftovers;
}

type Coder = ((bytes: Uint8Array, done: (error: Error | null, result: Buffer) => void) => void) | undefined;

// Older versions of Node have no zstd.
const { zstdCompress, zstdDecompress } = zlib as Partial<Record<"zstdCompress" | "zstdDecompress", Coder>>;
const CODERS: Record<(typeof COMPRESSED)[number], [Coder, Coder]> = {
  gz: [zlib.gzip, zlib.gunzip],
  br: [zlib.brotliCompress, zlib.brotliDecompress],
  zst: [zstdCompress, zstdDecompress],
};

const IN_COPIED_SCRIPT = "the script is copied and not bundled; run the command on it, and exclude it";

export class CopiedModules {
  /** By their names in the folder. */
  readonly #results = new Map<string, Result>();
  readonly #scripts = new Set<string>();

  constructor(
    readonly compactor: Compactor,
    readonly folder: string,
    readonly origins: Origins,
  ) {}

  /** Compacts those that have arrived. `unwritten` gives the pages and scripts that have not. */
  async compact(warn: Warn, unwritten?: () => Promise<Uint8Array[]>): Promise<void> {
    if (await holdsProject(this.folder, this.compactor.root)) return;
    const names = await listFiles(this.folder);
    const pathOf = (name: string) => join(this.folder, name);
    const known = new Set(names);
    const files: BuildFiles = { has: (name) => known.has(name), read: (name) => readFileSync(pathOf(name)) };
    const modules = [];
    for (const fileName of names.filter((name) => WASM_FILE.test(name))) {
      const module = await this.#identify(fileName);
      if (module) modules.push({ ...module, output: { fileName, files } });
    }
    const texts = async () => [
      ...(await readAll(names.filter((name) => TEXT_FILE.test(name)).map(pathOf))).values(),
      ...((await unwritten?.()) ?? []),
    ];
    for (const [{ output }, result] of await this.compactor.compactAll(modules, texts, warn)) {
      await writeWhole(pathOf(output.fileName), result.wasm);
      if (result.replacedMap) await writeWhole(pathOf(result.replacedMap.fileName), result.replacedMap.text);
      this.#results.set(output.fileName, result);
      this.compactor.setShipped(result);
    }
    await this.#tellOfScripts(names, warn);
  }

  /** Other plugins may have hashed or compressed a module's source, and not its copy. This puts that right. */
  async settle(warn: Warn): Promise<void> {
    if (this.#results.size === 0) return;
    const pathOf = (name: string) => join(this.folder, name);
    const names = await listFiles(this.folder);
    const outputs = await outputsOnDisk(names.filter(isModuleOrText).map(pathOf));
    for (const [name, result] of this.#results) {
      this.compactor.setShipped(result, false);
      // A module that is left only compressed still counts, and can still be put back.
      if (
        !names.includes(name) &&
        names.some((other) => other.startsWith(`${name}.`) && !other.endsWith(".map"))
      )
        outputs.push({ name: pathOf(name), bytes: result.wasm, replace: () => undefined });
    }
    const shipped = await settle(this.compactor, [...this.#results.values()], outputs, warn);
    for (const [name, result] of this.#results) {
      const { original, wasm, replacedMap } = result;
      const isUndone = !shipped.has(result);
      if (isUndone && replacedMap && names.includes(replacedMap.fileName))
        await writeWhole(pathOf(replacedMap.fileName), replacedMap.original);
      await (isUndone ? recompress(pathOf(name), wasm, original) : recompress(pathOf(name), original, wasm));
    }
    this.#results.clear();
  }

  /** A copied script may have a map and a hash of its own, which the command keeps true. */
  async #tellOfScripts(names: string[], warn: Warn): Promise<void> {
    const scripts = names.filter((name) => SCRIPT_FILE.test(name) && !this.#scripts.has(name));
    for (const name of scripts) this.#scripts.add(name);
    const sources = this.origins.publicFolders.flatMap((folder) => scripts.map((name) => join(folder, name)));
    for (const [path, bytes] of await readAll(sources)) {
      for (const module of await modulesOf({ bytes, path }))
        await this.compactor.compact({ ...module, obstacle: IN_COPIED_SCRIPT }, warn);
    }
  }

  async #identify(name: string): Promise<Module | undefined> {
    const path = join(this.folder, name);
    const file = await lstat(path, { bigint: true }).catch(() => undefined);
    if (!file?.isFile()) return undefined;
    const bytes = await readIfThere(path);
    const { publicFolders, sources, leftovers } = this.origins;
    const realPath = await real(path);
    if (!bytes || sources?.has(realPath)) return undefined;
    for (const source of publicFolders.map((folder) => join(folder, name))) {
      // With the public folder as the output folder, this is the user's own file.
      if ((await real(source)) === realPath) return undefined;
      if (isSame(await readIfThere(source), bytes)) return { bytes, path: source };
    }
    if (!leftovers || leftovers.get(name) === file.ctimeNs) return undefined;
    const [source] = [...(sources ?? [])].find(([, contents]) => isSame(contents, bytes)) ?? [];
    return { bytes, path: source ?? path, isOnlyCopy: !source };
  }
}

/** Makes each compressed copy of `path` that holds `stale` hold `current`. */
async function recompress(path: string, stale: Uint8Array, current: Uint8Array): Promise<void> {
  for (const [extension, [compress, decompress]] of Object.entries(CODERS)) {
    const copy = await readIfThere(`${path}.${extension}`);
    if (!copy || !compress || !decompress) continue;
    if (isSame(await promisify(decompress)(copy).catch(() => undefined), stale))
      await writeWhole(`${path}.${extension}`, await promisify(compress)(current));
  }
}
