// Compacts a source file as a bundler loads it, so that the bundler hashes, inlines or parses the result.

import type { Compactor, Result, Warn } from "./compactor.js";
import { asBuffer, WASM_FILE } from "./files.js";
import { applyInPlace, editsOf } from "./scripts.js";

export interface Loaded {
  bytes: Buffer;
  /** Hand these to `settle` once the build has its pages and scripts. */
  results: Result[];
}

/** Takes a module, or a script that may hold some. */
export async function compactSource(
  compactor: Compactor,
  bytes: Buffer,
  path: string,
  warn: Warn,
): Promise<Loaded> {
  const loaded = await compactor.guard(warn, async (): Promise<Loaded | undefined> => {
    if (WASM_FILE.test(path)) {
      const result = await compactor.compact({ bytes, path, takesMap: true }, warn);
      return result && { bytes: asBuffer(result.wasm), results: [result] };
    }
    const edits = await editsOf(compactor, { bytes, path }, warn);
    return { bytes: applyInPlace(bytes, edits), results: edits.map(({ result }) => result) };
  });
  return loaded ?? { bytes, results: [] };
}
