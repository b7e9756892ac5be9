// The hooks that Rollup, Rolldown and Vite share.
//
// Any plugin may emit a module, and only the finished bundle shows them all. So each is replaced there, under
// the name that its new contents give, before the hooks that make pages, integrity hashes and compressed copies.

import { resolve } from "node:path";
import type {
  NormalizedOutputOptions,
  OutputAsset,
  OutputBundle,
  Plugin,
  PluginContext,
  RenderedChunk,
} from "rollup";
import { type Compactor, messageOf, NAME, type Published, type Result } from "../core/compactor.js";
import { asBuffer, isSame, WASM_FILE } from "../core/files.js";
import { areHashed } from "../core/rules.js";
import { type BuildFiles, compressedCopyOf } from "../core/side-files.js";
import { folderOf, type Host, warnThrough } from "./host.js";
import { compactInlined } from "./inlined.js";
import { namesOf, type Renames, replaceAsset, updateReferences } from "./renames.js";
import { SourceModules, textsOf, textsOnDisk } from "./sources.js";

const TOO_LATE =
  "integrity hashes or compressed copies were made before it was emitted; " +
  `list ${NAME} after the plugin that emits it, and before those`;

/** What has become of one output of a build. Several can be made at once. */
interface Changes {
  renames: Renames;
  /** By new file name. */
  results: Map<string, Result>;
}

const keyOf = ({ dir, file, format }: NormalizedOutputOptions) => JSON.stringify([dir, file, format]);

/** Three plugins, which look at the bundle first, in their own place, and last. */
export function bundlePlugins(compactor: Compactor, host: Host): Plugin[] {
  const outputs = new Map<string, Changes>();
  const sources = new SourceModules();
  let sourceMaps = "";
  let fingerprint: string | undefined;

  const whenOn = async <T>(context: PluginContext, work: () => Promise<T>) =>
    host.isOn(context) ? compactor.guard(warnThrough(context), work) : undefined;

  async function look(this: PluginContext, options: NormalizedOutputOptions, bundle: OutputBundle) {
    await whenOn(this, async () => {
      const changes: Changes = outputs.get(keyOf(options)) ?? { renames: new Map(), results: new Map() };
      outputs.set(keyOf(options), changes);
      try {
        await compactAssets(this, compactor, host, sources, options, bundle, changes);
      } finally {
        updateReferences(bundle, changes.renames);
      }
    });
  }

  async function lookLast(this: PluginContext, options: NormalizedOutputOptions, bundle: OutputBundle) {
    await look.call(this, options, bundle);
    // A server's build drops its assets, and a plugin may leave only a compressed copy.
    const names = Object.keys(bundle);
    for (const [fileName, result] of outputs.get(keyOf(options))?.results ?? []) {
      if (names.some((name) => name.startsWith(fileName))) compactor.setShipped(result);
    }
    outputs.delete(keyOf(options));
  }

  function refersToModule(chunk: RenderedChunk): boolean {
    const { referencedFiles = [], viteMetadata } = chunk as Partial<RenderedChunk> & {
      viteMetadata?: { importedAssets: Set<string> };
    };
    const assets = [...referencedFiles, ...(viteMetadata?.importedAssets ?? [])];
    return assets.some((name) => WASM_FILE.test(name)) || chunk.moduleIds.some((id) => sources.isUsedBy(id));
  }

  const first: Plugin = {
    name: NAME,
    transform: sources.transform,
    async renderStart() {
      await whenOn(this, async () => {
        [fingerprint, sourceMaps] = await Promise.all([compactor.fingerprint(), sources.read(this)]);
      });
    },
    renderChunk: {
      order: "pre",
      async handler(code, chunk, { sourcemap }) {
        const edit = () => compactInlined(this, compactor, sources, code, chunk, !!sourcemap);
        return (await whenOn(this, edit)) ?? null;
      },
    },
    // A chunk is hashed with the old names of its assets. Those, the options and the source maps decide the new ones.
    augmentChunkHash: (chunk) =>
      fingerprint && refersToModule(chunk) ? fingerprint + sourceMaps : undefined,
    generateBundle: { order: "pre", handler: look },
  };
  return [
    first,
    { name: `${NAME}:in-order`, generateBundle: look },
    { name: `${NAME}:last`, generateBundle: { order: "post", handler: lookLast } },
  ];
}

function publishedBy({ sourcemap, sourcemapExcludeSources }: NormalizedOutputOptions): Published {
  if (!sourcemap || sourcemap === "hidden") return "nothing";
  return sourcemapExcludeSources ? "positions" : "sources";
}

async function compactAssets(
  context: PluginContext,
  compactor: Compactor,
  host: Host,
  sources: SourceModules,
  options: NormalizedOutputOptions,
  bundle: OutputBundle,
  { renames, results }: Changes,
): Promise<void> {
  const wasmAssets = Object.values(bundle)
    .filter((file) => file.type === "asset")
    .filter((asset) => [asset.fileName, ...namesOf(asset).names].some((name) => WASM_FILE.test(name)));
  // Mostly the first look has found them all, and the later ones need not search the bundle's text.
  if (wasmAssets.every((asset) => compactor.isFinished(asBuffer(asset.source)))) return;
  const files: BuildFiles = {
    has: (fileName) => bundle[fileName]?.type === "asset",
    read: (fileName) => asBuffer((bundle[fileName] as OutputAsset).source),
  };
  const folder = folderOf(options);
  const texts = [
    ...(await textsOf(context, bundle)),
    ...(await textsOnDisk(folder, host.publicFolders(), bundle)),
  ];
  const chunks = Object.values(bundle).filter((file) => file.type === "chunk");
  const codes = chunks.map(({ code }) => asBuffer(code));
  const isTooLate =
    chunks.some(({ fileName }) => compressedCopyOf(fileName, files)) ||
    (await areHashed(codes, texts)).includes(true);
  const modules = wasmAssets.map((asset) => {
    // The bundler may free an asset's own bytes with the asset.
    const [{ fileName }, bytes] = [asset, Buffer.from(asset.source)];
    const named = namesOf(asset).originalFileNames.map((name) => resolve(compactor.root, name));
    // Only the map of one of `sources` has gone into the hashes of the chunks.
    const source = named.find((path) => sources.contents.has(path)) ?? sources.pathOf(bytes);
    return {
      asset,
      bytes,
      path: source ?? named[0] ?? fileName,
      takesMap: !!source,
      output: { fileName, files },
      obstacle: isTooLate ? TOO_LATE : undefined,
    };
  });

  const compacted = await compactor.compactAll(modules, () => Promise.resolve(texts), warnThrough(context));
  for (const [module, result] of compacted) {
    const { asset, bytes, output } = module;
    let { fileName } = output;
    try {
      if (!isSame(bytes, result.wasm)) fileName = replaceAsset(context, options, bundle, asset, result.wasm);
    } catch (error) {
      // A function of the user's may name the assets.
      compactor.refuse(module, `it cannot be renamed: ${messageOf(error)}`, warnThrough(context));
      continue;
    }
    if (fileName !== output.fileName) renames.set(output.fileName, fileName);
    results.set(fileName, result);
    const map =
      result.replacedMap ?? (await compactor.mapFor(result, folder, fileName, publishedBy(options)));
    const present = map && bundle[map.fileName];
    if (map && present?.type === "asset") present.source = map.text;
    else if (map) context.emitFile({ type: "asset", fileName: map.fileName, source: map.text });
  }
}
