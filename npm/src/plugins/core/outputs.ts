// The last look at a build. A module is compacted before the pages and scripts exist, so only now is it known
// whether it ships, and whether one of them holds its old hash.

import { dirname } from "node:path";
import { type Compactor, HAS_INTEGRITY, type Result, type Warn } from "./compactor.js";
import { asBuffer, isSame, listPaths, readAll, TEXT_FILE, WASM_FILE, writeWhole } from "./files.js";
import { areHashed } from "./rules.js";

/** A file of the build. */
export interface Output {
  name: string;
  bytes: Uint8Array;
  replace: (bytes: Uint8Array) => unknown;
}

export const isModuleOrText = (name: string): boolean => WASM_FILE.test(name) || TEXT_FILE.test(name);

/** Each is named by its path. */
export const outputsOnDisk = async (paths: string[]): Promise<Output[]> =>
  [...(await readAll(paths))].map(([name, bytes]) => ({
    name,
    bytes,
    replace: (bytes) => writeWhole(name, bytes),
  }));

const base64 = (bytes: Uint8Array) => asBuffer(bytes).toString("base64");
const unpadded = (text: string) => text.slice(0, -2) + text.slice(-2).replaceAll("=", "");

/** Puts back each original whose hash the build holds. Returns the other results that ship, with their files. */
export async function settle(
  compactor: Compactor,
  results: Result[],
  outputs: Output[],
  warn: Warn,
): Promise<Map<Result, Output[]>> {
  const shipped = new Map<Result, Output[]>();
  if (results.length === 0) return shipped;
  const texts = outputs.filter(({ name }) => TEXT_FILE.test(name));
  const hashed = await areHashed(
    results.map(({ original }) => original),
    texts.map(({ bytes }) => bytes),
  );
  for (const [position, result] of results.entries()) {
    const literal = Buffer.from(unpadded(base64(result.wasm)), "latin1");
    const files = outputs.filter(({ bytes }) => isSame(bytes, result.wasm));
    const scripts = texts.filter(({ bytes }) => asBuffer(bytes).includes(literal));
    if (files.length + scripts.length === 0) continue;
    const isUndone = hashed[position] && !isSame(result.original, result.wasm);
    compactor.setShipped(result, !isUndone);
    if (!isUndone) {
      shipped.set(result, files);
      continue;
    }
    for (const file of files) await file.replace((file.bytes = result.original));
    for (const script of scripts) await script.replace((script.bytes = withOriginal(script.bytes, result)));
    compactor.refuse({ ...result, bytes: result.original }, HAS_INTEGRITY, warn);
  }
  return shipped;
}

function withOriginal(script: Uint8Array, { original, wasm }: Result): Uint8Array {
  const [from, to] = [base64(wasm), base64(original)];
  const text = asBuffer(script).toString("latin1").replaceAll(from, to);
  return Buffer.from(text.replaceAll(unpadded(from), unpadded(to)), "latin1");
}

/**
 * The pages and scripts that are written by hand, and kept in the output folder or the one above. They are not
 * the build's to change. `built` has the paths that the build is about to overwrite.
 */
export async function textsNear(folder: string, built: string[]): Promise<Output[]> {
  const pathsIn = (folder: string) => listPaths(folder, { recursive: false });
  const paths = [...(await pathsIn(folder)), ...(await pathsIn(dirname(folder)))];
  const overwritten = new Set(built);
  const texts = await outputsOnDisk(paths.filter((path) => TEXT_FILE.test(path) && !overwritten.has(path)));
  return texts.map((text) => ({ ...text, replace: () => undefined }));
}
