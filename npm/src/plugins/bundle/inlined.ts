// Compacts the modules that a chunk holds as base 64, whether the bundler or a library put them there.

import type { PluginContext, RenderedChunk } from "rollup";
import { once } from "../../api/api.js";
import type { Compactor } from "../core/compactor.js";
import { editsOf, START_OF_MODULE } from "../core/scripts.js";
import { warnThrough } from "./host.js";
import { pathOfId, type SourceModules, sourceTextsOf } from "./sources.js";

export async function compactInlined(
  context: PluginContext,
  compactor: Compactor,
  sources: SourceModules,
  code: string,
  chunk: RenderedChunk,
  needsMap: boolean,
): Promise<{ code: string; map: string | null } | undefined> {
  if (!START_OF_MODULE.test(code)) return undefined;
  const otherTexts = once(() => sourceTextsOf(context));
  // Each script is read by itself, so that a module has a path to be named and excluded by.
  const editScript = async ([id, rendered]: [string, { code: string | null }]) => {
    const bytes = Buffer.from(rendered.code ?? "");
    const script = { bytes, path: pathOfId(id), otherTexts, sourceOf: sources.pathOf.bind(sources) };
    const edits = await editsOf(compactor, script, warnThrough(context));
    return edits.map((edit) => ({ ...edit, old: bytes.toString("latin1", edit.start, edit.end) }));
  };
  const edits = (await Promise.all(Object.entries(chunk.modules).map(editScript))).flat();
  if (edits.length === 0) return undefined;

  const { default: MagicString } = await import("magic-string");
  const edited = new MagicString(code);
  for (const { old, literal, result } of new Map(edits.map((edit) => [edit.old, edit])).values()) {
    // Another script may need the same module as it is.
    if (compactor.isFinished(result.original) && old !== literal) continue;
    for (let start = code.indexOf(old); start >= 0; start = code.indexOf(old, start + old.length)) {
      // It may be the start of a longer module.
      if (/[\w+/=]/.test(code.charAt(start + old.length))) continue;
      edited.update(start, start + old.length, literal);
      compactor.setShipped(result);
    }
  }
  return {
    code: edited.toString(),
    map: needsMap ? edited.generateMap({ hires: "boundary" }).toString() : null,
  };
}
