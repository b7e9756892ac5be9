// Compacts the modules that a bundler has put into a chunk as base 64.

import MagicString from "magic-string";
import type { RenderedChunk } from "rollup";
import type { Compactor, Warn } from "../core/compactor.js";
import type { SourceModules } from "./sources.js";

/** A whole string literal. The first six characters of base 64 are the magic number. */
const INLINED = /(["'`])(data:application\/wasm;base64,)?(AGFzbQ[\w+/]+=*)\1/dg;

export async function compactInlined(
  compactor: Compactor,
  sources: SourceModules,
  code: string,
  chunk: RenderedChunk,
  warn: Warn,
): Promise<MagicString | undefined> {
  const literals = [...code.matchAll(INLINED)];
  if (literals.length === 0) return undefined;
  const warnOfInlined: Warn = (message) => {
    warn(`${message} (the module is inlined)`);
  };

  const edited = new MagicString(code);
  const compact = async ({ 2: isDataUrl, 3: base64 = "", indices }: RegExpExecArray) => {
    const bytes = Buffer.from(base64, "base64");
    const path = sources.pathOf(bytes);
    // Other bare base 64 is some library's own, whose code may rely on its length or digest.
    if (!path && !isDataUrl) return;
    const result = await compactor.compact({ bytes, path: path ?? chunk.name }, warnOfInlined);
    if (result && indices?.[3]) edited.update(...indices[3], Buffer.from(result.wasm).toString("base64"));
  };
  await Promise.all(literals.map(compact));
  return edited.hasChanged() ? edited : undefined;
}
