// Finds the files that belong to a module, and prepares a source map for its place in the build.

import { readFile, realpath, stat } from "node:fs/promises";
import { dirname, isAbsolute, posix, relative, resolve } from "node:path";
import { unescape } from "node:querystring";
import { pathToFileURL } from "node:url";
import type { Links } from "../../api/engine.js";
import { isInside, toSlashes } from "./files.js";
import { isSourceMap } from "./rules.js";

/** The files of a build, by their paths in the output folder. */
export interface BuildFiles {
  has: (fileName: string) => boolean;
  read: (fileName: string) => Uint8Array;
}

/** A source map that belongs beside a module, wherever the bundler puts that. */
export interface NewMap {
  /** The file name that the module links to. */
  name: string;
  text: string;
  /** The folder that its sources are relative to. */
  folder: string;
}

export const COMPRESSED = ["gz", "br", "zst"] as const;

/** The extension of a compressed copy that the build has of this file. */
export const compressedCopyOf = (fileName: string, files: BuildFiles): string | undefined =>
  COMPRESSED.find((extension) => files.has(`${fileName}.${extension}`));

/** The path that a relative link stands for. */
function pathOf(link: string | null | undefined): string | undefined {
  const isRelative = link && !/^([a-z][a-z\d+.-]*:|[/\\])/i.test(link);
  return isRelative ? unescape(link.replace(/[?#].*/s, "")) : undefined;
}

/** Where a link of the output file `fileName` leads in the output folder. */
export function targetInBuild(fileName: string, link: string | null | undefined): string | undefined {
  const path = pathOf(link);
  return path && posix.join(posix.dirname(fileName), path);
}

/** The name of a map that the build already has for this module: the linked one, or else `MODULE.map`. */
export async function mapInBuild(
  fileName: string,
  links: Links,
  files: BuildFiles,
): Promise<string | undefined> {
  const [linked, beside] = [targetInBuild(fileName, links.sourceMap), `${fileName}.map`];
  if (linked && files.has(linked)) return linked;
  if (links.sourceMap?.startsWith("data:") || !files.has(beside)) return undefined;
  return (await isSourceMap(files.read(beside))) ? beside : undefined;
}

/**
 * The map that a source file links to. A link is untrusted, so it may not leave the module's folder. The map
 * beside a module that links to a server may be private, and is not taken.
 */
export async function mapOnDisk(
  modulePath: string,
  links: Links,
): Promise<{ folder: string; bytes: Uint8Array } | undefined> {
  const linked = pathOf(links.sourceMap);
  if (!linked) return undefined;
  for (const candidate of [resolve(dirname(modulePath), linked), `${modulePath}.map`]) {
    const path = await realpath(candidate).catch(() => undefined);
    if (path === undefined) continue;
    if (!isInside(path, await realpath(dirname(modulePath))) || !(await stat(path)).isFile()) break;
    const bytes = await readFile(path);
    if (candidate !== `${modulePath}.map` || (await isSourceMap(bytes)))
      return { folder: dirname(candidate), bytes };
  }
  return undefined;
}

/** The URL of the folder `to`, for a file in the folder `from`. No relative one leads to another drive. */
export function urlBetween(from: string, to: string): string {
  const path = relative(from, to);
  return isAbsolute(path)
    ? pathToFileURL(to).href
    : toSlashes(path).split("/").map(encodeURIComponent).join("/");
}
