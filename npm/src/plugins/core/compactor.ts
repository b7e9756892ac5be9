// What the four plugins share: it takes each module of a build once, by way of the cache and the pool.

import { basename, posix, relative, resolve } from "node:path";
import { once } from "../../api/api.js";
import { readEngine } from "../../api/load.js";
import { checkOptions } from "../../api/options.js";
import type { Change, CommonOptions } from "../../api/types.js";
import { readEntry, writeEntry } from "./cache.js";
import { digest } from "./digest.js";
import type { IntegrityTest } from "./integrity.js";
import { PLUGIN_RULES, type PluginOptions } from "./options.js";
import { runJob } from "./pool.js";
import {
  type BuildFiles,
  compressedCopyOf,
  mapInBuild,
  mapOnDisk,
  moveMap,
  readLinks,
  targetInBuild,
  toSlashes,
} from "./side-files.js";
import type { Answer, Job } from "./worker.js";

export const NAME = "wasm-regcompact";
export const WASM_FILE = /\.[wW][aA][sS][mM]$/;

const HAS_INTEGRITY = "the build has an integrity hash of its old contents";

export type Warn = (message: string) => void;

export interface Module {
  bytes: Uint8Array;
  /** Its source file, or else its name in the build. */
  path: string;
  /** `path` is a file beside which a linked map may be, and that map can be published. */
  takesMap?: boolean;
  /** Its place in a build that may have its map too. */
  output?: { fileName: string; files: BuildFiles };
  /** Why it is too late to change it. */
  obstacle?: string;
}

export interface Result {
  wasm: Uint8Array;
  /** The new contents of a map that the build already has. */
  replacedMap?: { fileName: string; text: string };
  /** The map that must be written beside the module, once its place in `outputFolder` is known. */
  newMap?: (
    outputFolder: string,
    fileName: string,
    withSources: boolean,
  ) => { fileName: string; text: string };
}

interface Saving {
  bytes: Change;
  gzipBytes: Change;
  wasCached: boolean;
}

/** Unlike the version number, this differs between any two builds that could give different bytes. */
const engineDigest = once(async () => digest(await readEngine()));

export class Compactor {
  /** The project's folder, which messages and the cache are relative to. */
  root = process.cwd();
  readonly #options: CommonOptions;
  readonly #exclude: RegExp | undefined;
  readonly #cache: string | false;
  /** The digests of results and of modules that are left alone, which a later stage of the build sees again. */
  readonly #finished = new Set<string>();
  readonly #answers = new Map<string, Promise<Answer>>();
  #savings: Saving[] = [];

  constructor(options: PluginOptions = {}) {
    checkOptions(options, PLUGIN_RULES);
    const { exclude, cache = `node_modules/.cache/${NAME}`, ...common } = options;
    [this.#options, this.#exclude, this.#cache] = [common, exclude, cache];
  }

  get cacheFolder(): string | undefined {
    return this.#cache === false ? undefined : resolve(this.root, this.#cache);
  }

  /** Stands for all that a result depends on, other than the module and its map. */
  async fingerprint(): Promise<string> {
    const settings = Object.entries(this.#options).sort(([left], [right]) => (left < right ? -1 : 1));
    return digest(await engineDigest(), JSON.stringify(settings), String(this.#exclude));
  }

  isFinished(bytes: Uint8Array): boolean {
    return this.#finished.has(digest(bytes));
  }

  /** Returns nothing if the module stays as it is. With `strict`, throws if it is refused. */
  async compact(module: Module, warn: Warn): Promise<Result | undefined> {
    const { bytes, path, output } = module;
    if (this.#exclude && toSlashes(resolve(this.root, path)).search(this.#exclude) >= 0) {
      // A later stage may see it under another name.
      this.#finished.add(digest(bytes));
    }
    if (this.isFinished(bytes)) return undefined;
    const label = toSlashes(relative(this.root, resolve(this.root, path))).replace(/\p{Cc}/gu, "?");
    const refuse = (reason: string): Result | undefined => {
      if (this.#options.strict) throw new Error(`${label}: ${reason}`);
      this.#finished.add(digest(bytes));
      warn(`${label} is left as it is: ${reason}`);
      return undefined;
    };
    const stale = output && compressedCopyOf(output.fileName, output.files);
    const obstacle = module.obstacle ?? (stale && `the build already has a .${stale} copy of it`);
    if (obstacle) return refuse(obstacle);

    const links = await readLinks(bytes);
    const builtMap = output && mapInBuild(output.fileName, links, output.files);
    const diskMap = module.takesMap && !builtMap ? await mapOnDisk(path, links) : undefined;
    const sourceMap = builtMap ? output.files.read(builtMap) : diskMap?.bytes;
    const contents = digest(await this.fingerprint(), bytes, sourceMap ?? "");
    // The link is part of the module, so the map's name cannot come from the module's final hash.
    const mapName = `${basename(path).replace(WASM_FILE, "")}-${contents.slice(0, 8)}.wasm.map`;
    const options = { ...this.#options, sourceMapUrl: diskMap && encodeURIComponent(mapName) };

    const key = digest(contents, options.sourceMapUrl ?? "");
    const isFirst = !this.#answers.has(key);
    if (isFirst) this.#answers.set(key, this.#answer(key, { wasm: bytes, sourceMap, options }));
    const answer = await (this.#answers.get(key) as Promise<Answer>);
    if ("refusal" in answer) return refuse(answer.refusal);

    const { wasm, sourceMap: text } = answer;
    this.#finished.add(digest(wasm));
    for (const warning of isFirst ? answer.warnings : []) warn(`${label}: ${warning}`);
    if (builtMap && !text) warn(`${label}: its map ${JSON.stringify(builtMap)} no longer fits it`);
    if (text && builtMap) return { wasm, replacedMap: { fileName: builtMap, text } };
    if (!text || !diskMap) return { wasm };
    const newMap: Result["newMap"] = (outputFolder, fileName, withSources) => ({
      fileName: posix.join(posix.dirname(fileName), mapName),
      text: moveMap(text, diskMap.folder, resolve(outputFolder, posix.dirname(fileName)), withSources),
    });
    return { wasm, newMap };
  }

  /** Compacts files of one build in parallel. A debug file stays as it is, like the module that names it. */
  async compactAll<M extends Module & Required<Pick<Module, "output">>>(
    modules: M[],
    hasIntegrity: IntegrityTest,
    warn: Warn,
  ): Promise<[M, Result][]> {
    const debugFileOf = async ({ bytes, output }: M) =>
      targetInBuild(output.fileName, (await readLinks(bytes)).debugFile);
    const debugFiles = new Set(await Promise.all(modules.map(debugFileOf)));
    const compact = async (module: M): Promise<[M, Result][]> => {
      if (debugFiles.has(module.output.fileName)) this.#finished.add(digest(module.bytes));
      const obstacle = hasIntegrity(module.bytes) ? HAS_INTEGRITY : module.obstacle;
      const result = await this.compact({ ...module, obstacle }, warn);
      return result ? [[module, result]] : [];
    };
    return (await Promise.all(modules.map(compact))).flat();
  }

  /** Ends a build, and tells its saving if it had modules. */
  finish(tell: (line: string) => void): void {
    const savings = this.#savings;
    this.#savings = [];
    this.#answers.clear();
    if (savings.length > 0) tell(summarise(savings));
  }

  async #answer(key: string, job: Job): Promise<Answer> {
    const folder = this.cacheFolder;
    const cached = folder ? await readEntry(folder, key) : undefined;
    const answer = cached ?? (await runJob(job));
    if ("refusal" in answer) return answer;
    if (folder && !cached) await writeEntry(folder, key, answer);
    const bytes = { before: job.wasm.length, after: answer.wasm.length };
    this.#savings.push({ bytes, gzipBytes: answer.gzipBytes, wasCached: cached !== undefined });
    return answer;
  }
}

/** `2 modules (1 cached), 9,000 -> 8,100 bytes (-10.0%), gzip 4,000 -> 3,800 (-5.0%)` */
function summarise(savings: Saving[]): string {
  const percent = new Intl.NumberFormat("en", {
    style: "percent",
    minimumFractionDigits: 1,
    signDisplay: "exceptZero",
  });
  const total = (field: "bytes" | "gzipBytes", unit: string) => {
    const sum = (side: keyof Change) => savings.reduce((sum, saving) => sum + saving[field][side], 0);
    const [before, after] = [sum("before"), sum("after")];
    return `${before.toLocaleString("en")} -> ${after.toLocaleString("en")}${unit} (${percent.format(after / before - 1)})`;
  };
  const cached = savings.filter((saving) => saving.wasCached).length;
  const modules = `${savings.length} module${savings.length === 1 ? "" : "s"}${cached ? ` (${cached} cached)` : ""}`;
  return `${modules}, ${total("bytes", " bytes")}, gzip ${total("gzipBytes", "")}`;
}
