// Reads the modules of the last release at once, as the bundler may be about to empty their folder.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { WASM_FILE } from "./files.js";

export interface Previous {
  paths: string[];
  modules: Uint8Array[];
  /** Those of the given paths that have no module, as before a first release. */
  empty: string[];
}

function modulesAt(path: string): string[] {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isDirectory()) return found ? [path] : [];
  return readdirSync(path, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && WASM_FILE.test(entry.name))
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

export function readPrevious(given: string[]): Previous {
  const found = given.map(modulesAt);
  const paths = found.flat();
  const empty = given.filter((_, position) => found[position]?.length === 0);
  return { paths, modules: paths.map((path) => readFileSync(path)), empty };
}
