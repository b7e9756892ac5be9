// The hooks that Rollup and Vite share.
//
// Any plugin may emit a module, and only the finished bundle shows them all. So each is replaced there, under
// the name that its new contents give, before the hooks that make pages, integrity hashes and compressed copies.

import { dirname, resolve } from "node:path";
import type { NormalizedOutputOptions, OutputAsset, OutputBundle, Plugin, PluginContext } from "rollup";
import { type Compactor, NAME, type Result, WASM_FILE } from "../core/compactor.js";
import { integrityTest } from "../core/integrity.js";
import { type BuildFiles, compressedCopyOf } from "../core/side-files.js";
import { compactInlined } from "./inlined.js";
import { type Renames, replaceAsset, updateReferences } from "./renames.js";
import { SourceModules, textsOf } from "./sources.js";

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
  const sources = new SourceModules();
  let fingerprint = "";

  async function handler(this: PluginContext, options: NormalizedOutputOptions, bundle: OutputBundle) {
    if (!isOn(this)) return;
    await compactAssets(this, compactor, sources, options, bundle, renames);
    updateReferences(bundle, renames);
  }

  const first: Plugin = {
    name: NAME,
    transform: sources.transform,
    async renderStart() {
      renames.clear();
      if (isOn(this)) fingerprint = (await compactor.fingerprint()) + (await sources.read(this));
    },
    renderChunk: {
      order: "pre",
      async handler(code, chunk, options) {
        if (!isOn(this)) return null;
        if (/\.wasm|__VITE_ASSET__/i.test(code)) chunksWithModules.add(chunk.fileName);
        const edited = await compactInlined(compactor, sources, code, chunk, warnThrough(this));
        if (!edited) return null;
        const map = options.sourcemap ? edited.generateMap({ hires: "boundary" }).toString() : null;
        return { code: edited.toString(), map };
      },
    },
    // A chunk is hashed with the old names of its assets. Those, the options and the source maps decide the new ones.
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

async function compactAssets(
  context: PluginContext,
  compactor: Compactor,
  sources: SourceModules,
  options: NormalizedOutputOptions,
  bundle: OutputBundle,
  renames: Renames,
): Promise<void> {
  const assets = Object.values(bundle).filter((file) => file.type === "asset");
  const wasmAssets = assets.filter(({ fileName, names }) =>
    [fileName, ...names].some((name) => WASM_FILE.test(name)),
  );
  // Mostly the first look has found them all, and the later ones need not search the bundle's text.
  if (wasmAssets.every((asset) => compactor.isFinished(bytesOf(asset)))) return;
  const files: BuildFiles = {
    has: (fileName) => bundle[fileName]?.type === "asset",
    read: (fileName) => bytesOf(bundle[fileName] as OutputAsset),
  };
  const hasIntegrity = integrityTest(await textsOf(context, bundle));
  const isRecorded = (file: OutputBundle[string]) =>
    file.type === "chunk" && (hasIntegrity(file.code) || compressedCopyOf(file.fileName, files));
  const obstacle = Object.values(bundle).some(isRecorded) ? TOO_LATE : undefined;
  const modules = wasmAssets.map((asset) => {
    const [{ fileName }, bytes] = [asset, bytesOf(asset)];
    const named = asset.originalFileNames.map((name) => resolve(compactor.root, name));
    // Only the map of one of `sources` has gone into the hashes of the chunks.
    const source = named.find((path) => sources.contents.has(path)) ?? sources.pathOf(bytes);
    return {
      asset,
      bytes,
      path: source ?? named[0] ?? fileName,
      takesMap: !!source,
      output: { fileName, files },
      obstacle,
    };
  });

  for (const [{ asset, bytes, output }, result] of await compactor.compactAll(
    modules,
    hasIntegrity,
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
  const withSources = [true, "inline"].includes(options.sourcemap) && !options.sourcemapExcludeSources;
  const map = replacedMap ?? newMap?.(folder, moduleName, withSources);
  if (!map) return;
  const present = bundle[map.fileName];
  if (present?.type === "asset") present.source = map.text;
  else context.emitFile({ type: "asset", fileName: map.fileName, source: map.text });
}
