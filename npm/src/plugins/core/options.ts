import type { LibraryOptions } from "../../api/library.js";
import { LIBRARY_RULES, ofType, type Rule } from "../../api/options.js";

/** Options that describe one module or one call, and that a plugin sets by itself. */
const PER_MODULE = ["jobs", "replacesInput", "sourceMap", "externalDebugInfo"] as const;

export type CommonOptions = Omit<LibraryOptions, `${(typeof PER_MODULE)[number]}${string}`>;

export interface PluginOptions extends CommonOptions {
  /** Fail the build when a module is refused or a function is unproved, instead of warning. */
  strict?: boolean;
  /** Leaves a module alone if this matches its absolute path, or its script's, with forward slashes. */
  exclude?: RegExp;
  /** The cache's folder, or `false` for none. It is `node_modules/.cache/wasm-regcompact` by default. */
  cache?: string | false;
  /** Whether to publish the source maps that modules link to. By default, if the build publishes its own. */
  publishMaps?: boolean;
}

const isCommon = ([name]: [string, Rule]) => !PER_MODULE.some((start) => name.startsWith(start));

export const PLUGIN_RULES: Record<string, Rule> = {
  ...Object.fromEntries(Object.entries(LIBRARY_RULES).filter(isCommon)),
  exclude: {
    expected: "a regular expression",
    accepts: (value) => Object.prototype.toString.call(value) === "[object RegExp]",
  },
  cache: { expected: "a folder or false", accepts: (value) => typeof value === "string" || value === false },
  publishMaps: ofType("boolean"),
};
