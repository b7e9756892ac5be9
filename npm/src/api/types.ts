import type { Bytes, LibraryOptions } from "./library.js";
import type { Report } from "./report.js";

export type { Bytes };
export type * from "./report.js";

/** `Uint8Array<ArrayBuffer>`, which TypeScript cannot read before version 5.7. */
export type NewBytes = ReturnType<Uint8Array["slice"]>;

export interface Options extends Omit<LibraryOptions, "sourceMap" | "jobs"> {
  /** The input's source map. Without it, a link to one is dropped with a warning. */
  sourceMap?: string | Bytes;
  /** The most threads to use. Only the native command uses more than one. */
  jobs?: number;
  /** What the report calls the module. */
  name?: string;
  /** How the report measures brotli: at quality 5 or 11. By default it is 5 only with the fast effort. */
  measure?: "fast" | "best";
  /** Also make the page of `--html`. */
  html?: boolean;
  /** Called when a phase starts, and for each further hundredth of it. If it throws, the call ends. */
  onProgress?: (progress: Progress) => void;
  /** Called as soon as the new files exist, before the page is made. If it throws, the call ends. */
  onCompacted?: (files: CompactedFiles) => void;
}

export interface Progress {
  phase: "compacting" | "measuring" | "charting";
  /** Bytes of code. Both are zero while measuring, which has no steps. */
  done: number;
  total: number;
}

export interface CompactedFiles {
  /** The new module or component. */
  wasm: NewBytes;
  /** What was dropped or left alone, a line each. */
  warnings: string[];
  /** The new map, if one was given and debug data is kept. */
  sourceMap: string | undefined;
  /** The new debug file, likewise. */
  externalDebugInfo: NewBytes | undefined;
}

export interface Compacted extends CompactedFiles {
  /** What `--json` writes, with one input. Its compressed sizes are measured when one is first read. */
  report: Report;
  /** The page, if it was asked for. */
  html: string | undefined;
}

export interface Proof {
  /** Functions whose bodies differ, and behave alike. */
  proved: number;
  /** Functions whose bodies are the same bytes. */
  identical: number;
}
