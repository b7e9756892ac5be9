// Gives a compacted asset the name that its new contents call for, and updates what refers to it.

import { posix } from "node:path";
import type { NormalizedOutputOptions, OutputAsset, OutputBundle, PluginContext } from "rollup";
import { withNewDigest } from "../core/digest.js";
import { asBuffer } from "../core/files.js";

/** From old file names to new. */
export type Renames = Map<string, string>;

/** Before version 4.23, Rollup has at most one of each. */
export function namesOf(asset: OutputAsset): Pick<OutputAsset, "names" | "originalFileNames"> {
  const { name, names, originalFileName, originalFileNames } = asset as Partial<
    Record<"name" | "originalFileName", string | null> & Record<"names" | "originalFileNames", string[]>
  >;
  return {
    names: names ?? (name ? [name] : []),
    originalFileNames: originalFileNames ?? (originalFileName ? [originalFileName] : []),
  };
}

/** Replaces `asset` in the bundle, and returns its new file name. */
export function replaceAsset(
  context: PluginContext,
  { assetFileNames }: NormalizedOutputOptions,
  bundle: OutputBundle,
  asset: OutputAsset,
  source: Uint8Array,
): string {
  const [{ fileName }, { names, originalFileNames }] = [asset, namesOf(asset)];
  // A user's function may still read the fields for one name.
  const described = {
    type: "asset" as const,
    name: names[0],
    names,
    originalFileName: originalFileNames[0] ?? null,
    originalFileNames,
  };
  const patternFor = (source: string | Uint8Array) =>
    typeof assetFileNames === "string" ? assetFileNames : assetFileNames({ ...described, source });
  const [oldPattern, newPattern] =
    names.length > 0 ? [patternFor(asset.source), patternFor(source)] : ["", ""];
  const isNamedByBundler =
    names.some((name) => fitsPattern(fileName, oldPattern, name)) &&
    (newPattern.includes("[hash") || newPattern !== oldPattern);
  const fixedName = withNewDigest(fileName, asBuffer(asset.source), source);
  if (!isNamedByBundler && fixedName === fileName) {
    asset.source = source;
    return fileName;
  }

  // Equal files share one asset, which a manifest lists under each of their names.
  const emit = (position: number) => {
    const naming = isNamedByBundler ? { name: names[position] ?? names[0] } : { fileName: fixedName };
    return context.emitFile({
      type: "asset",
      ...naming,
      originalFileName: originalFileNames[position],
      source,
    });
  };
  const reference = emit(0);
  for (let position = 1; isNamedByBundler && position < originalFileNames.length; position += 1)
    emit(position);
  const newName = context.getFileName(reference);
  // Only now, so that the bundle keeps the old module if a step above throws.
  if (newName !== fileName) Reflect.deleteProperty(bundle, fileName);
  return newName;
}

/** An asset can have a name and a fixed file name too, which code may rely on. Only its form tells. */
function fitsPattern(fileName: string, pattern: string, name: string): boolean {
  const extension = posix.extname(name);
  // The bundler replaces some characters, so any may stand for punctuation.
  const loosely = (text: string) => text.replace(/\W/g, ".");
  const parts: Partial<Record<string, string>> = {
    "[name]": loosely(name.slice(0, name.length - extension.length)),
    "[extname]": loosely(extension),
    "[ext]": loosely(extension.slice(1)),
  };
  const expand = (part: string, hashLength = "8") =>
    part.startsWith("[hash") ? `[\\w-]{${hashLength}}` : (parts[part] ?? ".");
  return new RegExp(`^${pattern.replace(/\[[a-z]+(?::(\d+))?\]|\W/g, expand)}$`).test(fileName);
}

/**
 * The parts of two file names from the word with the hash on. A reference may be relative, or have other
 * characters escaped, but it has this part as it is. The two are equally long, so source maps stay true.
 */
function differingParts(oldName: string, newName: string): [string, string] {
  const first = oldName.split("").findIndex((character, at) => character !== newName[at]);
  const start = oldName.slice(0, first).replace(/[\w.-]*$/, "").length;
  const part = (name: string) => name.slice(start).replace(/[^\w./-].*/s, "");
  return [part(oldName), part(newName)];
}

export function updateReferences(bundle: OutputBundle, renames: Renames): void {
  if (renames.size === 0) return;
  const parts = [...renames].map(([oldName, newName]) => differingParts(oldName, newName));
  const update = (text: string) => parts.reduce((text, [from, to]) => text.replaceAll(from, () => to), text);
  const renamed = (name: string) => renames.get(name) ?? name;
  for (const file of Object.values(bundle)) {
    if (file.type === "asset") {
      if (typeof file.source === "string") file.source = update(file.source);
      continue;
    }
    file.code = update(file.code);
    // Vite's manifest and preloads are made from this set, and other plugins read Rollup's list.
    const { viteMetadata, referencedFiles } = file as {
      viteMetadata?: { importedAssets: Set<string> };
      referencedFiles?: string[];
    };
    referencedFiles?.splice(0, Infinity, ...referencedFiles.map(renamed));
    for (const [oldName, newName] of renames) {
      if (viteMetadata?.importedAssets.delete(oldName)) viteMetadata.importedAssets.add(newName);
    }
  }
}
