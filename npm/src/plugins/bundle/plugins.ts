// The hooks that Rollup and Vite share.
//
// Any plugin may emit a module, and only the finished bundle shows them all. So each is replaced there, under
// the name that its new contents give, before the hooks that make pages, integrity hashes and compressed copies.

import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { NormalizedOutputOptions, OutputAsset, OutputBundle, Plugin, PluginContext } from "rollup";
import { type Compactor, NAME, type Result, WASM_FILE } from "../core/compactor.js";
import type { BuildFiles } from "../core/side-files.js";
import { compactInlined } from "./inlined.js";
import { type Renames, replaceAsset, updateReferences } from "./renames.js";

const TOO_LATE =
  "integrity hashes or compressed copies were made before it was emitted; " +
  `list ${NAME} after the plugin that emits it, and before those`;

export const warnThrough = (context: PluginContext) => (message: string) => {
  context.warn(message);
};

/** Three plugins, which look at the bundle first, in their own place, and last. */
export function bundlePlugins(compactor: Compactor, isOn: (context: PluginContext) => boolean): Plugin[] {
  const renames: Renames = new Map();
  const chunksWithModules = new Set<string>();
  let fingerprint = "";

  async function handler(this: PluginContext, options: NormalizedOutputOptions, bundle: OutputBundle) {
    if (!isOn(this)) return;
    await compactAssets(this, compactor, options, bundle, renames);
    updateReferences(bundle, renames);
  }

  const first: Plugin = {
    name: NAME,
    async renderStart() {
      renames.clear();
      if (isOn(this)) fingerprint = await compactor.fingerprint();
    },
    renderChunk: {
      order: "pre",
      async handler(code, chunk, options) {
        if (!isOn(this)) return null;
        if (/\.wasm|__VITE_ASSET__/i.test(code)) chunksWithModules.add(chunk.fileName);
        const edited = await compactInlined(compactor, code, chunk, warnThrough(this));
        if (!edited) return null;
        const map = options.sourcemap ? edited.generateMap({ hires: "boundary" }).toString() : null;
        return { code: edited.toString(), map };
      },
    },
    // A chunk is hashed with the old names of its assets. Those and the fingerprint decide the new ones.
    augmentChunkHash: (chunk) => (chunksWithModules.has(chunk.fileName) ? fingerprint : undefined),
    generateBundle: { order: "pre", handler },
  };
  return [
    first,
    { name: `${NAME}:in-order`, generateBundle: handler },
    { name: `${NAME}:last`, generateBundle: { order: "post", handler } },
  ];
}

const bytesOf = ({ source }: OutputAsset) => (typeof source === "string" ? Buffer.from(source) : source);

/** Whether another plugin has recorded the bundle's contents, so that changing them would break it. */
function isSealed(assets: OutputAsset[]): boolean {
  const hasIntegrity = ({ fileName, source }: OutputAsset) =>
    /\.(html|json)$/i.test(fileName) && /\bsha(256|384|512)-[\w+/]{43}/.test(Buffer.from(source).toString());
  return assets.some(
    (asset) => /\.([cm]?js|wasm)\.(gz|br|zst)$/i.test(asset.fileName) || hasIntegrity(asset),
  );
}

async function compactAssets(
  context: PluginContext,
  compactor: Compactor,
  options: NormalizedOutputOptions,
  bundle: OutputBundle,
  renames: Renames,
): Promise<void> {
  const assets = Object.values(bundle).filter((file) => file.type === "asset");
  const wasmAssets = assets.filter(({ fileName, names }) =>
    [fileName, ...names].some((name) => WASM_FILE.test(name)),
  );
  if (wasmAssets.length === 0) return;
  const files: BuildFiles = {
    has: (fileName) => bundle[fileName]?.type === "asset",
    read: (fileName) => bytesOf(bundle[fileName] as OutputAsset),
  };
  const obstacle = isSealed(assets) ? TOO_LATE : undefined;
  const modules = wasmAssets.map((asset) => {
    const { fileName, originalFileNames } = asset;
    const source = originalFileNames.map((name) => resolve(compactor.root, name)).find(existsSync);
    return {
      asset,
      bytes: bytesOf(asset),
      path: source ?? fileName,
      takesMap: !!source,
      output: { fileName, files },
      obstacle,
    };
  });

  for (const [{ asset, bytes, output }, result] of await compactor.compactAll(
    modules,
    warnThrough(context),
  )) {
    const isSame = Buffer.compare(bytes, result.wasm) === 0;
    const fileName = isSame ? output.fileName : replaceAsset(context, options, bundle, asset, result.wasm);
    if (fileName !== output.fileName) renames.set(output.fileName, fileName);
    emitMap(context, options, bundle, fileName, result);
  }
}

export function emitMap(
  context: PluginContext,
  options: NormalizedOutputOptions,
  bundle: OutputBundle,
  moduleName: string,
  { replacedMap, newMap }: Result,
): void {
  const folder = options.dir ?? dirname(options.file ?? "");
  const map = replacedMap ?? newMap?.(folder, moduleName, options.sourcemap !== false);
  if (!map) return;
  const present = bundle[map.fileName];
  if (present?.type === "asset") present.source = map.text;
  else context.emitFile({ type: "asset", fileName: map.fileName, source: map.text });
}
