import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { RuleSetRule } from "webpack";
import { SCRIPT_FILE, WASM_FILE } from "../core/files.js";
import { mayHoldModule } from "../core/scripts.js";
import type { LoaderOptions } from "./loader.js";

/** Not every bundler can load an ES module. */
export const LOADER = fileURLToPath(new URL("loader.cjs", import.meta.url));

function holdsModule(path: string): boolean {
  try {
    return mayHoldModule(readFileSync(path));
  } catch {
    return false;
  }
}

/** A loader changes the id of what it loads, so no script gets it unless it holds a module. */
export function loaderRules(options: LoaderOptions, isOn = () => true): RuleSetRule[] {
  const common = () => ({ enforce: "pre" as const, use: [{ loader: LOADER, options }] });
  return [
    { test: WASM_FILE, resource: isOn, ...common() },
    { test: SCRIPT_FILE, resource: (path) => isOn() && holdsModule(path), ...common() },
  ];
}
