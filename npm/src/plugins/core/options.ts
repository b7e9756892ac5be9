import { COMMON_RULES, type Rules } from "../../api/options.js";
import type { CommonOptions } from "../../api/types.js";

export interface PluginOptions extends CommonOptions {
  /** Fail the build when a module is refused or a function is unproved, instead of warning. */
  strict?: boolean;
  /** Leaves a module alone if this matches its absolute path, with forward slashes. */
  exclude?: RegExp;
  /** The cache's folder, or `false` for none. It is `node_modules/.cache/wasm-regcompact` by default. */
  cache?: string | false;
}

export const PLUGIN_RULES: Rules<PluginOptions> = {
  ...COMMON_RULES,
  exclude: {
    expected: "a regular expression",
    accepts: (value) => Object.prototype.toString.call(value) === "[object RegExp]",
  },
  cache: { expected: "a folder or false", accepts: (value) => typeof value === "string" || value === false },
};
