// What all plugins share: it takes each module of a build once, by way of the cache and the pool.

import { basename, posix, relative, resolve } from "node:path";
import { once } from "../../api/api.js";
import { RegcompactError } from "../../api/error.js";
import { readEngine } from "../../api/load.js";
import { readOrMake } from "./cache.js";
import { digest } from "./digest.js";
import { toSlashes, WASM_FILE } from "./files.js";
import type { CommonOptions, Settings } from "./options.js";
import { type Done, type Job, runJob } from "./pool.js";
import type { Previous } from "./previous.js";
import { areHashed, moveSourceMap, readLinks } from "./rules.js";
import {
  type BuildFiles,
  compressedCopyOf,
  mapInBuild,
  mapOnDisk,
  type NewMap,
  targetInBuild,
  urlBetween,
} from "./side-files.js";
import { type Saving, summarise } from "./summary.js";

export const NAME = "wasm-regcompact";
export const HAS_INTEGRITY = "the build has an integrity hash of its old contents";

export type Warn = (message: string) => void;

/** What a build's own source maps show to the public. A hidden map shows nothing. */
export type Published = "nothing" | "positions" | "sources";

export interface Module {
  bytes: Uint8Array;
  /** Its source file or script, or else its name in the build. */
  path: string;
  /** `path` is the module itself, so a map that it links to may be beside it. */
  takesMap?: boolean;
  /** Its place in a build that may have its map too. */
  output?: { fileName: string; files: BuildFiles };
  /** Why it cannot be changed. */
  obstacle?: string;
  /** A script's own text holds it. It may not be the user's to fix, so it never fails a build. */
  isEmbedded?: boolean;
  /** No other copy is known, so it may lose no debug data. */
  isOnlyCopy?: boolean;
}

export interface Result extends Pick<Module, "path" | "isEmbedded"> {
  original: Uint8Array;
  wasm: Uint8Array;
  saving: Saving;
  /** A map that the build already has. */
  replacedMap?: { fileName: string; text: string; original: Uint8Array };
  newMap?: NewMap;
}

/** Unlike the version number, this differs between any two builds that could give different bytes. */
const engineDigest = once(async () => digest(await readEngine()));

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export class Compactor {
  /** The project's folder, which messages and the cache are relative to. */
  root = process.cwd();
  readonly #options: CommonOptions;
  readonly #exclude: RegExp | undefined;
  readonly #cache: string | false;
  readonly #publishMaps: boolean | undefined;
  readonly #previous: Previous;
  /** The digests of results and of modules that are left alone, which a later stage of the build sees again. */
  readonly #finished = new Set<string>();
  readonly #originals = new Set<string>();
  readonly #answers = new Map<string, Promise<Done & { wasCached: boolean }>>();
  /** By the digest of the new module. */
  readonly #shipped = new Map<string, Saving>();

  constructor({ common, exclude, cache, publishMaps, previous }: Settings) {
    [this.#options, this.#exclude, this.#cache, this.#publishMaps] = [common, exclude, cache, publishMaps];
    this.#previous = previous;
  }

  /** Stands for all that a result depends on, other than the module and its map. */
  async fingerprint(): Promise<string> {
    const settings = Object.entries(this.#options).sort(([left], [right]) => (left < right ? -1 : 1));
    return digest(
      await engineDigest(),
      JSON.stringify(settings),
      String(this.#exclude),
      ...this.#previous.modules,
    );
  }

  isFinished(bytes: Uint8Array): boolean {
    return this.#finished.has(digest(bytes));
  }

  /** Whether any stage has had this module, whatever became of it. */
  hasSeen(bytes: Uint8Array): boolean {
    return this.#originals.has(digest(bytes)) || this.isFinished(bytes);
  }

  isExcluded(path: string): boolean {
    return !!this.#exclude && toSlashes(resolve(this.root, path)).search(this.#exclude) >= 0;
  }

  labelOf(path: string): string {
    return toSlashes(relative(this.root, resolve(this.root, path))).replace(/\p{Cc}/gu, "?");
  }

  /** Every hook does its work in this, so that without `strict` no fault of the plugin fails a build. */
  async guard<T>(warn: Warn, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (this.#options.strict) throw error;
      warn(`some modules may be left as they are: ${messageOf(error)}`);
      return undefined;
    }
  }

  /** Leaves a module alone from now on. With `strict`, throws. */
  refuse({ bytes, path, isEmbedded }: Module, reason: string, warn: Warn): void {
    const label = (isEmbedded ? "a module in " : "") + this.labelOf(path);
    if (this.#options.strict && !isEmbedded) throw new Error(`${label}: ${reason}`);
    if (!this.isFinished(bytes)) warn(`${label} is left as it is: ${reason}`);
    this.#finished.add(digest(bytes));
  }

  /** Returns nothing if the module stays as it is. */
  async compact(module: Module, warn: Warn): Promise<Result | undefined> {
    const { bytes, path, output } = module;
    // A later stage may see it under another name.
    if (this.isExcluded(path)) this.#finished.add(digest(bytes));
    if (this.isFinished(bytes)) return undefined;
    const stale = output && compressedCopyOf(output.fileName, output.files);
    const obstacle = module.obstacle ?? (stale && `the build already has a .${stale} copy of it`);
    const outcome =
      obstacle ?? (await this.#rewrite(module, warn).catch((error: unknown) => this.#reasonFor(error)));
    if (typeof outcome !== "string") return outcome;
    this.refuse(module, outcome, warn);
    return undefined;
  }

  /** Compacts modules of one build in parallel, but for those whose hash is in one of the build's `texts`. */
  async compactAll<M extends Module>(
    modules: M[],
    texts: () => Promise<Uint8Array[]>,
    warn: Warn,
  ): Promise<[M, Result][]> {
    const unseen = modules.filter(({ bytes }) => !this.isFinished(bytes));
    if (unseen.length === 0) return [];
    const files = unseen.map(({ bytes }) => bytes);
    const hashed = await areHashed(files, await texts());
    const debugFileOf = async ({ bytes, output }: M) =>
      output && targetInBuild(output.fileName, (await readLinks(bytes)).debugFile);
    const debugFiles = new Set(await Promise.all(modules.map(debugFileOf)));
    const compact = async (module: M, position: number): Promise<[M, Result][]> => {
      // A debug file stays as it is, like the module that names it.
      if (module.output && debugFiles.has(module.output.fileName)) this.#finished.add(digest(module.bytes));
      const obstacle = hashed[position] ? HAS_INTEGRITY : module.obstacle;
      const result = await this.compact({ ...module, obstacle }, warn);
      return result ? [[module, result]] : [];
    };
    return (await Promise.all(unseen.map(compact))).flat();
  }

  /** The map to write for a module that became `fileName` in `outputFolder`, if one is to be published. */
  async mapFor(
    { newMap }: Result,
    outputFolder: string,
    fileName: string,
    published: Published,
  ): Promise<{ fileName: string; text: string } | undefined> {
    if (!newMap || !(this.#publishMaps ?? published !== "nothing")) return undefined;
    const folder = posix.dirname(fileName);
    const base = urlBetween(resolve(outputFolder, folder), newMap.folder);
    const text = await moveSourceMap(newMap.text, base, published === "sources");
    return { fileName: posix.join(folder, newMap.name), text };
  }

  /** The summary counts only the results that were seen in the build's output. */
  setShipped({ wasm, saving }: Result, isShipped = true): void {
    if (isShipped) this.#shipped.set(digest(wasm), saving);
    else this.#shipped.delete(digest(wasm));
  }

  /** Tells the saving since the last call, if any module has shipped. */
  summarise(tell: (line: string) => void): void {
    const savings = [...this.#shipped.values()];
    this.#shipped.clear();
    this.#answers.clear();
    if (savings.length > 0) tell(summarise(savings));
  }

  #reasonFor(error: unknown): string {
    const damaged = error instanceof RegcompactError && this.#previous.paths[error.details.previous ?? -1];
    return messageOf(error) + (damaged ? `, in ${this.labelOf(resolve(damaged))}` : "");
  }

  async #rewrite(module: Module, warn: Warn): Promise<Result> {
    const { bytes, path, output, isEmbedded } = module;
    for (const empty of this.#previous.empty.splice(0))
      warn(`there is no previous module in ${this.labelOf(resolve(empty))}`);
    const links = await readLinks(bytes);
    const builtMap = output && (await mapInBuild(output.fileName, links, output.files));
    // Whether the map is published must not change the module: a server's build names the client's files.
    const diskMap = module.takesMap && !builtMap ? await mapOnDisk(path, links) : undefined;
    const sourceMap = builtMap ? output.files.read(builtMap) : diskMap?.bytes;
    const contents = digest(await this.fingerprint(), bytes, sourceMap ?? "");
    // The link is part of the module, so the map's name cannot come from the module's final hash.
    const name = `${basename(path).replace(WASM_FILE, "")}-${contents.slice(0, 8)}.wasm.map`;
    const own = { sourceMapUrl: diskMap && encodeURIComponent(name), replacesInput: module.isOnlyCopy };

    const key = digest(contents, JSON.stringify(own));
    const known = this.#answers.get(key);
    const answer =
      known ??
      this.#answer(key, {
        wasm: bytes,
        sourceMap,
        previous: this.#previous.modules,
        options: { ...this.#options, ...own },
      });
    this.#answers.set(key, answer);
    const { wasm, sourceMap: text, warnings, estimate, wasCached } = await answer;

    this.#originals.add(digest(bytes));
    this.#finished.add(digest(wasm));
    const label = this.labelOf(path);
    for (const warning of known ? [] : warnings) warn(`${label}: ${warning}`);
    if (builtMap && !text) warn(`${label}: its map ${JSON.stringify(builtMap)} no longer fits it`);
    const saving = { bytes: { before: bytes.length, after: wasm.length }, estimate, wasCached };
    const result: Result = { path, isEmbedded, original: bytes, wasm, saving };
    if (text && builtMap && sourceMap) result.replacedMap = { fileName: builtMap, text, original: sourceMap };
    if (text && diskMap) result.newMap = { name, text, folder: diskMap.folder };
    return result;
  }

  async #answer(key: string, job: Job): Promise<Done & { wasCached: boolean }> {
    if (this.#cache === false) return { ...(await runJob(job)), wasCached: false };
    const { value, wasCached } = await readOrMake(resolve(this.root, this.#cache), key, () => runJob(job));
    return { ...value, wasCached };
  }
}
