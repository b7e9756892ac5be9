// The source files of a bundle's modules and pages.

import { dirname, join, resolve } from "node:path";
import type { OutputBundle, Plugin, PluginContext } from "rollup";
import { digest } from "../core/digest.js";
import { asBuffer, isSame, listPaths, readAll, TEXT_FILE, WASM_FILE } from "../core/files.js";
import { textsNear } from "../core/outputs.js";
import { readLinks } from "../core/rules.js";
import { mapOnDisk } from "../core/side-files.js";

const URL_OF_MODULE = /new\s+URL\(\s*["'`]([^"'`?#]+\.wasm)\b/gi;

/** A `#` can be part of a folder's name. */
export const pathOfId = (id: string): string => id.replace(/\?.*/s, "");

const imported = (context: PluginContext, pattern: RegExp) =>
  [...context.getModuleIds()]
    .map(pathOfId)
    .filter((path) => pattern.test(path))
    .map((path) => resolve(path));

export const importedModules = (context: PluginContext) => readAll(imported(context, WASM_FILE));

const pagesOf = async (context: PluginContext) => (await readAll(imported(context, /\.html$/))).values();

/** Every page, script and JSON file of a bundle, and the pages that it will be given. */
export async function textsOf(context: PluginContext, bundle: OutputBundle): Promise<Uint8Array[]> {
  const files = Object.values(bundle).filter(({ fileName }) => TEXT_FILE.test(fileName));
  const texts = files.map((file) => asBuffer(file.type === "asset" ? file.source : file.code));
  return [...texts, ...(await pagesOf(context))];
}

/** The pages and scripts that ship with a bundle, and are no part of it. */
export async function textsOnDisk(
  folder: string,
  publicFolders: string[],
  bundle: OutputBundle,
): Promise<Uint8Array[]> {
  const near = await textsNear(
    folder,
    Object.keys(bundle).map((name) => join(folder, name)),
  );
  const paths = await Promise.all(publicFolders.map((folder) => listPaths(folder)));
  const inPublic = await readAll(paths.flat().filter((path) => TEXT_FILE.test(path)));
  return [...near.map(({ bytes }) => bytes), ...inPublic.values()];
}

/** The scripts and pages of a build, before there is a bundle. */
export async function sourceTextsOf(context: PluginContext): Promise<Uint8Array[]> {
  const scripts = [...context.getModuleIds()].map((id) => asBuffer(context.getModuleInfo(id)?.code ?? ""));
  return [...scripts, ...(await pagesOf(context))];
}

/** The modules that the code imports or names in `new URL`, which are known before any chunk is hashed. */
export class SourceModules {
  /** By absolute path. */
  contents = new Map<string, Buffer>();
  readonly #named = new Map<string, string[]>();

  readonly transform: Plugin["transform"] = {
    order: "pre",
    filter: { code: /\.wasm/i },
    handler: (code, id) => {
      const folder = dirname(pathOfId(id));
      this.#named.set(
        id,
        [...code.matchAll(URL_OF_MODULE)].map(([, url = ""]) => resolve(folder, url)),
      );
    },
  };

  /** Reads them, and returns a digest of their source maps. */
  async read(context: PluginContext): Promise<string> {
    const named = [...context.getModuleIds()].flatMap((id) => this.#named.get(id) ?? []);
    this.contents = await readAll([...new Set([...imported(context, WASM_FILE), ...named])].sort());
    const mapOf = async ([path, bytes]: [string, Buffer]) =>
      (await mapOnDisk(path, await readLinks(bytes)))?.bytes ?? "";
    return digest(...(await Promise.all([...this.contents].map(mapOf))));
  }

  /** Whether the bundler's module `id` is one of them, or names one. */
  isUsedBy(id: string): boolean {
    return [resolve(pathOfId(id)), ...(this.#named.get(id) ?? [])].some((path) => this.contents.has(path));
  }

  pathOf(bytes: Uint8Array): string | undefined {
    return [...this.contents].find(([, contents]) => isSame(contents, bytes))?.[0];
  }
}
