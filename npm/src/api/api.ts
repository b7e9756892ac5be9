// The calls, for any way of loading the engine.

import { decode, encode, responseOf, runEngine } from "./engine.js";
import { checkOptions, RULES, toBytes } from "./options.js";
import type { Bytes, Compacted, Options, Proof, Report } from "./types.js";

export interface Api {
  /**
   * Compacts every function of a module or component in the binary format, and proves each new body.
   * The work is done on the calling thread.
   */
  compact: (wasm: Bytes, options?: Options) => Promise<Compacted>;
  /** Proves that two files behave alike, or rejects with the function and the offsets where that fails. */
  prove: (original: Bytes, rewritten: Bytes) => Promise<Proof>;
}

/** Calls `load` once, and again only if it has failed. */
export function once<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  return () =>
    (loading ??= load().catch((error: unknown) => {
      loading = undefined;
      throw error;
    }));
}

export const createApi = (loadEngine: () => Promise<WebAssembly.Module>): Api => ({
  async compact(wasm, options = {}) {
    checkOptions(options, RULES);
    const {
      sourceMap,
      externalDebugInfo,
      onProgress,
      name = "input.wasm",
      measure = "fast",
      ...rest
    } = options;
    const files = {
      wasm: toBytes(wasm, "the module"),
      sourceMap:
        typeof sourceMap === "string" ? encode(sourceMap) : sourceMap && toBytes(sourceMap, "the map"),
      externalDebugInfo: externalDebugInfo && toBytes(externalDebugInfo, "the debug file"),
    };
    const outputs = await runEngine(
      await loadEngine(),
      { compact: { ...rest, name, measure } },
      files,
      onProgress,
    );
    return {
      ...(responseOf(outputs) as Pick<Compacted, "warnings">),
      wasm: outputs.wasm as Compacted["wasm"],
      report: JSON.parse(decode(outputs.report)) as Report,
      sourceMap: outputs.sourceMap && decode(outputs.sourceMap),
      externalDebugInfo: outputs.externalDebugInfo,
      html: outputs.html && decode(outputs.html),
    };
  },

  async prove(original, rewritten) {
    const files = {
      wasm: toBytes(original, "the original"),
      rewritten: toBytes(rewritten, "the rewritten file"),
    };
    return responseOf(await runEngine(await loadEngine(), { prove: {} }, files)) as Proof;
  },
});
