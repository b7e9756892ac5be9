// Compacts the modules that a bundler has put into a chunk as base 64.

import MagicString from "magic-string";
import { readFile } from "node:fs/promises";
import type { RenderedChunk } from "rollup";
import { type Compactor, type Warn, WASM_FILE } from "../core/compactor.js";

/** A whole string literal. The first six characters of base 64 are the magic number. */
const INLINED = /(["'`])(data:application\/wasm;base64,)?(AGFzbQ[\w+/]+=*)\1/dg;

export const withoutQuery = (id: string): string => id.replace(/[?#].*/s, "");

export async function compactInlined(
  compactor: Compactor,
  code: string,
  chunk: RenderedChunk,
  warn: Warn,
): Promise<MagicString | undefined> {
  const literals = [...code.matchAll(INLINED)];
  if (literals.length === 0) return undefined;
  const paths = chunk.moduleIds.map(withoutQuery).filter((path) => WASM_FILE.test(path));
  const imported = await Promise.all(paths.map((path) => readFile(path).catch(() => undefined)));

  const edited = new MagicString(code);
  const compact = async ({ 2: isDataUrl, 3: base64 = "", indices }: RegExpExecArray) => {
    const bytes = Buffer.from(base64, "base64");
    const path = paths[imported.findIndex((file) => file?.equals(bytes))];
    // Other bare base 64 is some library's own, whose code may rely on its length or digest.
    if (!path && !isDataUrl) return;
    const result = await compactor.compact(
      { bytes, path: path ?? `a module inlined in ${chunk.name}` },
      warn,
    );
    if (result && indices?.[3]) edited.update(...indices[3], Buffer.from(result.wasm).toString("base64"));
  };
  await Promise.all(literals.map(compact));
  return edited.hasChanged() ? edited : undefined;
}
