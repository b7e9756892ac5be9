// Sorts and reads the files that were dropped or chosen.

import { checkSize } from "../api/engine.js";

/** A mistake that is the page's to explain. Its message is whole sentences. */
export class Refusal extends Error {}

export interface NamedBytes {
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
}

export interface Selection {
  /** A module, and perhaps its debug file. Only the engine can tell which is which. */
  modules: File[];
  map?: File;
}

export const ONE_MODULE = "Give one module at a time, with its source map and its debug file if it has them.";

const isMap = (file: File) => /\.(map|json)$/i.test(file.name);

/** Files that the module of `earlier` asks for by name join it. */
export function select(files: File[], earlier?: Selection, wanted: string[] = []): Selection {
  const [modules, [map, ...otherMaps]] = [files.filter((file) => !isMap(file)), files.filter(isMap)];
  if (modules.length > 2 || otherMaps.length > 0) throw new Refusal(ONE_MODULE);
  if (earlier && files.every((file) => wanted.includes(file.name))) {
    return { modules: [...earlier.modules, ...modules], map: map ?? earlier.map };
  }
  if (map && modules.length === 0) throw new Refusal(`${map.name} is not a module. ${ONE_MODULE}`);
  return { modules, map };
}

export function droppedFiles({ items, files }: DataTransfer): File[] {
  const folder = [...items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
  if (!folder) return [...files];
  throw new Refusal(
    `${folder.name} is a folder. Drop a .wasm file from it, or give the folder to the command.`,
  );
}

const firstContents = new WeakMap<File, Uint8Array>();

/** Some browsers refuse to read a file that has changed since it was chosen, and others give a mixture. */
export async function read(file: File): Promise<NamedBytes> {
  try {
    checkSize(file.size);
  } catch (error) {
    throw new Refusal(`${file.name}: ${(error as Error).message}.`);
  }
  const bytes = await file.arrayBuffer().then(
    (buffer) => new Uint8Array(buffer),
    () => undefined,
  );
  const first = firstContents.get(file) ?? bytes;
  if (
    !bytes ||
    first?.length !== bytes.length ||
    (first !== bytes && first.some((it, at) => it !== bytes[at]))
  ) {
    throw new Refusal(
      `${file.name} has changed or gone since it was chosen, or cannot be read. Choose it again.`,
    );
  }
  firstContents.set(file, first);
  return { name: file.name, bytes };
}
