import type { LibraryErrorKind } from "./library.js";

/** The library's `ErrorKind`, and `Crashed` for a trap or a process that was killed. */
export type ErrorKind = LibraryErrorKind | "Crashed";

export interface ErrorDetails {
  kind: ErrorKind;
  /** The cause and its place, in one line. Control characters from the module are escaped. */
  reason: string;
  /** In a component, the position of the core module. */
  module?: number | null;
  /** The function's index, imports counted. */
  function?: number | null;
  /** The byte offset in the input, or in the original that `prove` was given. */
  offset?: number | null;
  /** From `prove`, the byte offset in the rewritten file. */
  rewrittenOffset?: number | null;
  /** The position in the option `previous` of the file that is damaged. */
  previous?: number | null;
}

const STRIP_DEBUG = "the option stripDebug gives up the debug data";

const WAYS_OUT: Partial<Record<ErrorKind, string>> = {
  Dwarf: STRIP_DEBUG,
  ExternalDebugInfo: STRIP_DEBUG,
  ExternalDebugInfoMissing: STRIP_DEBUG,
  SourceMap: STRIP_DEBUG,
  SourceMapMissing: STRIP_DEBUG,
  DebugDataLoss: STRIP_DEBUG,
  Relocations: "the option stripRelocations drops them",
  Signed: "the option stripSignatures drops the signature",
};

/** A module was refused, or a proof failed. */
export class RegcompactError extends Error {
  override name = "RegcompactError";

  constructor(readonly details: ErrorDetails) {
    const wayOut = WAYS_OUT[details.kind];
    super(wayOut ? `${details.reason}; ${wayOut}` : details.reason);
  }
}
