// The calls, for any way of loading the engine.

import { decode, encode, type Outputs, responseOf, runEngine } from "./engine.js";
import { checkOptions, RULES, copyBytes } from "./options.js";
import type { Bytes, Compacted, CompactedFiles, InputReport, Options, Proof, Report } from "./types.js";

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

/** Compressing takes far longer than compacting, so it waits until one of its figures is read. */
function measureOnDemand(input: InputReport, measure: () => unknown): void {
  let pending: typeof measure | undefined = measure;
  let sizes: InputReport;
  for (const field of ["gzip_bytes", "brotli_bytes", "brotli_quality"] as const) {
    const get = () => {
      // Forgetting the function frees the files that it holds.
      if (pending) [sizes, pending] = [pending() as InputReport, undefined];
      return sizes[field];
    };
    Object.defineProperty(input, field, { get });
  }
}

export const compactedFilesOf = (outputs: Outputs): CompactedFiles => ({
  ...(responseOf(outputs) as Pick<CompactedFiles, "warnings">),
  wasm: outputs.wasm as CompactedFiles["wasm"],
  sourceMap: outputs.sourceMap && decode(outputs.sourceMap),
  externalDebugInfo: outputs.externalDebugInfo,
});

export const createApi = (loadEngine: () => Promise<WebAssembly.Module>): Api => ({
  async compact(wasm, options = {}) {
    checkOptions(options, RULES);
    const { sourceMap, externalDebugInfo, previous = [], onProgress, onCompacted, ...settings } = options;
    const byEffort = settings.effort === "fast" ? "fast" : "best";
    // `jobs` is only a limit, which one thread keeps to.
    const { name = "input.wasm", measure = byEffort, html, ...forLibrary } = { ...settings, jobs: undefined };
    const files = {
      wasm: copyBytes(wasm, "the module"),
      sourceMap:
        typeof sourceMap === "string" ? encode(sourceMap) : sourceMap && copyBytes(sourceMap, "the map"),
      externalDebugInfo: externalDebugInfo && copyBytes(externalDebugInfo, "the debug file"),
      previous: [previous].flat().map((file) => copyBytes(file, "a previous file")),
    };
    const engine = await loadEngine();
    let rewritten: Uint8Array | undefined;
    const onResponse = (outputs: Outputs) => {
      if (!html) rewritten = outputs.wasm?.slice();
      onCompacted?.(compactedFilesOf(outputs));
    };
    const request = { compact: { options: forLibrary, name, html: html ? measure : undefined } };
    const outputs = runEngine(engine, request, files, { onProgress, onResponse });
    const report = JSON.parse(decode(outputs.report)) as Report;
    if (!html) {
      const pair = { wasm: files.wasm, rewritten };
      measureOnDemand(report.inputs[0], () => responseOf(runEngine(engine, { measure }, pair)));
    }
    return { ...compactedFilesOf(outputs), report, html: outputs.html && decode(outputs.html) };
  },

  async prove(original, rewritten) {
    const files = {
      wasm: copyBytes(original, "the original"),
      rewritten: copyBytes(rewritten, "the rewritten file"),
    };
    return responseOf(runEngine(await loadEngine(), { prove: {} }, files)) as Proof;
  },
});
