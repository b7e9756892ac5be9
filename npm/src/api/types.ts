import type { Report } from "./report.js";

export type * from "./report.js";

/** A `Uint8Array`, a Node `Buffer`, any other view, or an `ArrayBuffer`. */
export type Bytes = ArrayBufferView | ArrayBuffer;

/** The options that hold for any module. */
export interface CommonOptions {
  /** How long to search for the slots that compress best. `"fast"` does not search. */
  effort?: "fast" | "default" | "best";
  /** Fail when a function is unproved or over budget, instead of keeping its code. */
  strict?: boolean;
  /** Assign locals by linear scan with this reuse order, and do not search. */
  linearScan?: "lowest" | "lifo" | "fifo";
  /** Drop DWARF and the links to a source map and a debug file. Names stay. */
  stripDebug?: boolean;
  /** Drop the sections that `wasm-ld --emit-relocs` leaves in a linked module. */
  stripRelocations?: boolean;
  /** Drop embedded signatures, which no rewrite can keep valid. */
  stripSignatures?: boolean;
  /** Name this tool in the `producers` section. */
  recordProducer?: boolean;
}

export interface Options extends CommonOptions {
  /** The result will overwrite the input, so losing debug data is an error and not a warning. */
  replacesInput?: boolean;
  /** The input's source map. Without it, a link to one is dropped with a warning. */
  sourceMap?: string | Bytes;
  /** The link to the map in the output. By default the input's link stays. */
  sourceMapUrl?: string;
  /** For a map that changes folder, the relative URL from its new folder to its old one. */
  sourceMapBase?: string;
  /** The file that the input's `external_debug_info` section names. */
  externalDebugInfo?: Bytes;
  /** The link to that file in the output. By default the input's link stays. */
  externalDebugInfoUrl?: string;
  /** The most threads to use. A call uses only the thread that makes it. */
  jobs?: number;
  /** What the report calls the module. */
  name?: string;
  /** How the report measures brotli: at quality 5 or 11. By default it is 5 only with the fast effort. */
  measure?: "fast" | "best";
  /** Also make the page of `--html`. */
  html?: boolean;
  /** Called when a phase starts, and for each further hundredth of it. If it throws, the call ends. */
  onProgress?: (progress: Progress) => void;
}

export interface Progress {
  phase: "compacting" | "measuring" | "charting";
  /** Bytes of code. Both are zero while measuring, which has no steps. */
  done: number;
  total: number;
}

export interface Compacted {
  /** The new module or component. */
  wasm: Uint8Array<ArrayBuffer>;
  /** What `--json` writes, with one input. Its compressed sizes are measured when one is first read. */
  report: Report;
  /** What was dropped or left alone, a line each. */
  warnings: string[];
  /** The new map, if one was given and debug data is kept. */
  sourceMap: string | undefined;
  /** The new debug file, likewise. */
  externalDebugInfo: Uint8Array<ArrayBuffer> | undefined;
  /** The page, if it was asked for. */
  html: string | undefined;
}

export interface Proof {
  /** Functions whose bodies differ, and behave alike. */
  proved: number;
  /** Functions whose bodies are the same bytes. */
  identical: number;
}
