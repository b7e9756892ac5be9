// The rules that the plugins share with the command. The library has them, and the engine or the command answers.

import { decode, type Files, type Links, links, responseOf, runEngine } from "../../api/engine.js";
import { loadEngine } from "../../api/load.js";
import { runCommand } from "../../api/native.js";

/** For more bytes than this, it is quicker to start the native command. */
const MOST_HASHED_BY_ENGINE = 256 << 10;

/** A module that a script holds as base 64. The offsets count bytes. */
export interface EmbeddedModule {
  start: number;
  end: number;
  /** Why it must stay as it is. */
  obstacle: string | null;
}

const run = async (request: object, files: Files) => runEngine(await loadEngine(), request, files);
const ask = async (request: object, files: Files) => responseOf(await run(request, files));

export const readLinks = async (wasm: Uint8Array): Promise<Links> => links(await loadEngine(), wasm);

/** A linker's map of symbols often has the name of a source map. */
export const isSourceMap = (sourceMap: Uint8Array) =>
  ask({ isSourceMap: {} }, { sourceMap }) as Promise<boolean>;

/** `base` is the URL from the map's new folder to its old one. */
export const moveSourceMap = async (text: string, base: string, withSources: boolean): Promise<string> =>
  decode((await run({ moveSourceMap: { base, withSources } }, { sourceMap: Buffer.from(text) })).sourceMap);

/** For each file, whether any of the texts holds its hash. A browser refuses a file that no longer fits its own. */
export async function areHashed(files: Uint8Array[], texts: Uint8Array[]): Promise<boolean[]> {
  const [request, inputs] = [{ hashed: {} }, { files, texts }];
  const isLarge =
    texts.length > 0 && files.reduce((bytes, file) => bytes + file.length, 0) > MOST_HASHED_BY_ENGINE;
  const native = isLarge ? await runCommand(request, inputs) : undefined;
  return responseOf(native?.outputs ?? (await run(request, inputs))) as boolean[];
}

export const embeddedModules = (script: Uint8Array) =>
  ask({ embeddedModules: {} }, { script }) as Promise<EmbeddedModule[]>;

/** The text that stands for each of `modules`, in place of the script's module at the same position. */
export const literalsFor = (script: Uint8Array, modules: Uint8Array[]) =>
  ask({ literals: {} }, { script, modules }) as Promise<string[]>;
