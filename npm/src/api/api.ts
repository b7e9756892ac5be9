// The calls, for any way of answering a request.

import { decode, encode, type Files, type Listeners, type Outputs, responseOf, runEngine } from "./engine.js";
import { checkOptions, RULES, copyBytes } from "./options.js";
import type { Bytes, Compacted, CompactedFiles, InputReport, Options, Proof, Report } from "./types.js";

export interface Api {
  /**
   * Compacts every function of a module or component in the binary format, and proves each new body.
   * In Node the native command does the work, if it is installed. Otherwise the calling thread does.
   */
  compact: (wasm: Bytes, options?: Options) => Promise<Compacted>;
  /** Proves that two files behave alike, or rejects with the function and the offsets where that fails. */
  prove: (original: Bytes, rewritten: Bytes) => Promise<Proof>;
}

export interface Answer {
  outputs: Outputs;
  /** Has the same party answer a further request, without a promise. */
  askAtOnce: (request: object, files: Files) => Outputs;
}

export type Ask = (request: object, files: Files, listeners?: Listeners, jobs?: number) => Promise<Answer>;

export const askEngine =
  (loadEngine: () => Promise<WebAssembly.Module>): Ask =>
  async (request, files, listeners) => {
    const engine = await loadEngine();
    const askAtOnce = runEngine.bind(undefined, engine);
    return { outputs: askAtOnce(request, files, listeners), askAtOnce };
  };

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
  warnings: (responseOf(outputs) as Pick<CompactedFiles, "warnings">).warnings,
  wasm: outputs.wasm as CompactedFiles["wasm"],
  sourceMap: outputs.sourceMap && decode(outputs.sourceMap),
  externalDebugInfo: outputs.externalDebugInfo,
});

export const createApi = (ask: Ask): Api => ({
  async compact(wasm, options = {}) {
    checkOptions(options, RULES);
    const { sourceMap, externalDebugInfo, previous = [], onProgress, onCompacted, ...settings } = options;
    const byEffort = settings.effort === "fast" ? "fast" : "best";
    const { name = "input.wasm", measure = byEffort, html, jobs, ...forLibrary } = settings;
    const files = {
      wasm: copyBytes(wasm, "the module"),
      sourceMap:
        typeof sourceMap === "string" ? encode(sourceMap) : sourceMap && copyBytes(sourceMap, "the map"),
      externalDebugInfo: externalDebugInfo && copyBytes(externalDebugInfo, "the debug file"),
      previous: [previous].flat().map((file) => copyBytes(file, "a previous file")),
    };
    let rewritten: Uint8Array | undefined;
    const onResponse = (outputs: Outputs) => {
      if (!html) rewritten = outputs.wasm?.slice();
      onCompacted?.(compactedFilesOf(outputs));
    };
    const request = {
      compact: { options: forLibrary, name, html: html ? measure : undefined, progress: !!onProgress },
    };
    const { outputs, askAtOnce } = await ask(request, files, { onProgress, onResponse }, jobs);
    const report = JSON.parse(decode(outputs.report)) as Report;
    if (!html) {
      const pair = { wasm: files.wasm, rewritten };
      measureOnDemand(report.inputs[0], () => responseOf(askAtOnce({ measure }, pair)));
    }
    return { ...compactedFilesOf(outputs), report, html: outputs.html && decode(outputs.html) };
  },

  async prove(original, rewritten) {
    const files = {
      wasm: copyBytes(original, "the original"),
      rewritten: copyBytes(rewritten, "the rewritten file"),
    };
    return responseOf((await ask({ prove: {} }, files)).outputs) as Proof;
  },
});
