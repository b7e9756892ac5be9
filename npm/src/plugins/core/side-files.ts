// Finds the files that belong to a module, and prepares a source map for its place in the build.

import { readFile, realpath, stat } from "node:fs/promises";
import { dirname, posix, relative, resolve, sep } from "node:path";
import { unescape } from "node:querystring";
import { responseOf, runEngine } from "../../api/engine.js";
import { RegcompactError } from "../../api/error.js";
import { loadEngine } from "../../api/load.js";

/** The files of a build, by their paths in the output folder. */
export interface BuildFiles {
  has: (fileName: string) => boolean;
  read: (fileName: string) => Uint8Array;
}

export interface Links {
  sourceMap?: string | null;
  debugFile?: string | null;
}

export const toSlashes = (path: string): string => path.replaceAll(sep, "/");

export const withoutQuery = (url: string): string => url.replace(/[?#].*/s, "");

/** The extension of a compressed copy that the build has of this file. */
export const compressedCopyOf = (fileName: string, files: BuildFiles): string | undefined =>
  ["gz", "br", "zst"].find((extension) => files.has(`${fileName}.${extension}`));

const isRelative = (url: string): boolean => !/^([a-z][a-z\d+.-]*:|[/\\])/i.test(url);

/** A file that is no module has no links. Compacting it will say what it is. */
export async function readLinks(wasm: Uint8Array): Promise<Links> {
  try {
    return responseOf(runEngine(await loadEngine(), { links: {} }, { wasm })) as Links;
  } catch (error) {
    if (error instanceof RegcompactError) return {};
    throw error;
  }
}

/** The path that a relative link stands for. */
function pathOf(link: string | null | undefined): string | undefined {
  return link && isRelative(link) ? unescape(withoutQuery(link)) : undefined;
}

/** Where a link of the output file `fileName` leads in the output folder. */
export function targetInBuild(fileName: string, link: string | null | undefined): string | undefined {
  const path = pathOf(link);
  return path && posix.join(posix.dirname(fileName), path);
}

/** The name of a map that the build already has for this module: the linked one, or else `MODULE.map`. */
export function mapInBuild(fileName: string, links: Links, files: BuildFiles): string | undefined {
  // A linker's map of symbols often has the name of a source map.
  const isJson = (name: string) =>
    /^\s*(\{|\)\]\}')/.test(new TextDecoder().decode(files.read(name).subarray(0, 4096)));
  const [linked, beside] = [targetInBuild(fileName, links.sourceMap), `${fileName}.map`];
  if (linked && files.has(linked)) return linked;
  return !links.sourceMap?.startsWith("data:") && files.has(beside) && isJson(beside) ? beside : undefined;
}

/** The map that a source file links to. A link is untrusted, so it may not leave the module's folder. */
export async function mapOnDisk(
  modulePath: string,
  links: Links,
): Promise<{ folder: string; bytes: Uint8Array } | undefined> {
  if (!links.sourceMap || links.sourceMap.startsWith("data:")) return undefined;
  const linked = pathOf(links.sourceMap);
  for (const candidate of [...(linked ? [resolve(dirname(modulePath), linked)] : []), `${modulePath}.map`]) {
    const path = await realpath(candidate).catch(() => undefined);
    if (path === undefined) continue;
    const isInside = path.startsWith((await realpath(dirname(modulePath))) + sep);
    return isInside && (await stat(path)).isFile()
      ? { folder: dirname(candidate), bytes: await readFile(path) }
      : undefined;
  }
  return undefined;
}

interface SourceMap {
  sections?: { map: SourceMap }[];
  sourceRoot?: string | null;
  sources?: (string | null)[];
  sourcesContent?: unknown;
}

/**
 * A map that moves from the folder `from` to `to`, with `sources` that still resolve. It keeps the text of
 * the sources only if `withSources`, so that a build which publishes no source of its own publishes none.
 */
export function moveMap(text: string, from: string, to: string, withSources: boolean): string {
  const base = toSlashes(relative(to, from));
  const whole = JSON.parse(text.replace(/^\)\]\}'.*/, "")) as SourceMap;
  for (const map of whole.sections?.map((section) => section.map) ?? [whole]) {
    const root = map.sourceRoot ? map.sourceRoot.replace(/\/?$/, "/") : "";
    const rebase = (url: string) => (isRelative(url) ? posix.join(base, url) : url);
    map.sources &&= map.sources.map((source) => source && rebase(root + source));
    delete map.sourceRoot;
    if (!withSources) delete map.sourcesContent;
  }
  return JSON.stringify(whole);
}
