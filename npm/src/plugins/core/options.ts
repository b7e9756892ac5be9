import type { LibraryOptions } from "../../api/library.js";
import { checkOptions, LIBRARY_RULES, ofType, type Rule } from "../../api/options.js";
import { type Previous, readPrevious } from "./previous.js";

/** Options that describe one module or one call, and that a plugin sets by itself. */
const PER_MODULE = ["jobs", "replacesInput", "previous", "sourceMap", "externalDebugInfo"] as const;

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
  /** The last release's output: a module, a folder or several. Its slots are followed, so that updates are small. */
  previous?: string | string[];
}

const isCommon = ([name]: [string, Rule]) => !PER_MODULE.some((start) => name.startsWith(start));

const PLUGIN_RULES: Record<string, Rule> = {
  ...Object.fromEntries(Object.entries(LIBRARY_RULES).filter(isCommon)),
  exclude: {
    expected: "a regular expression",
    accepts: (value) => Object.prototype.toString.call(value) === "[object RegExp]",
  },
  cache: { expected: "a folder or false", accepts: (value) => typeof value === "string" || value === false },
  publishMaps: ofType("boolean"),
  previous: {
    expected: "a path or a list of paths",
    accepts: (value) => [value].flat().every((path) => typeof path === "string"),
  },
};

export interface Settings extends Pick<PluginOptions, "exclude" | "publishMaps"> {
  common: CommonOptions;
  cache: string | false;
  previous: Previous;
}

/** A plugin calls this at once, so that bad options fail in any mode. */
export function settingsOf(options: PluginOptions = {}): Settings {
  checkOptions(options, PLUGIN_RULES);
  const {
    exclude,
    cache = "node_modules/.cache/wasm-regcompact",
    publishMaps,
    previous = [],
    ...common
  } = options;
  return { common, exclude, cache, publishMaps, previous: readPrevious([previous].flat()) };
}
