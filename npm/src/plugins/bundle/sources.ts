// The source files of a bundle's modules and pages.

import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { OutputBundle, Plugin, PluginContext } from "rollup";
import { WASM_FILE } from "../core/compactor.js";
import { digest } from "../core/digest.js";
import { TEXT_FILE } from "../core/integrity.js";
import { mapOnDisk, readLinks, withoutQuery } from "../core/side-files.js";

const URL_OF_MODULE = /new\s+URL\(\s*["'`]([^"'`?#]+\.wasm)\b/gi;

/** The contents of those paths that are files. */
async function readAll(paths: Iterable<string>): Promise<Map<string, Buffer>> {
  const read = (path: string) =>
    readFile(path).then(
      (bytes) => [[resolve(path), bytes] as const],
      () => [],
    );
  return new Map((await Promise.all([...paths].map(read))).flat());
}

const imported = (context: PluginContext, pattern: RegExp) =>
  [...context.getModuleIds()].map(withoutQuery).filter((path) => pattern.test(path));

/** Every page, script and JSON file of a bundle, and the pages that it will be given. */
export async function textsOf(
  context: PluginContext,
  bundle: OutputBundle,
): Promise<(string | Uint8Array)[]> {
  const files = Object.values(bundle).filter(({ fileName }) => TEXT_FILE.test(fileName));
  const pages = await readAll(imported(context, /\.html$/));
  return [...files.map((file) => (file.type === "asset" ? file.source : file.code)), ...pages.values()];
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
      const folder = dirname(withoutQuery(id));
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

  pathOf(bytes: Uint8Array): string | undefined {
    return [...this.contents].find(([, contents]) => contents.equals(bytes))?.[0];
  }
}
