// The assets of one compilation of webpack or Rspack.

import { join } from "node:path";
import type { Compilation } from "webpack";
import type { Compactor, Published, Result, Warn } from "../core/compactor.js";
import { type HexHash, withNewDigest } from "../core/digest.js";
import { asBuffer, TEXT_FILE, WASM_FILE } from "../core/files.js";
import { type Output, settle, textsNear } from "../core/outputs.js";
import type { BuildFiles } from "../core/side-files.js";

/** The name of an asset may end in a query or a fragment, which its file does not have. */
const fileNameOf = (name: string) => name.replace(/[?#].*/s, "");

export const outputFolderOf = (compilation: Compilation): string =>
  compilation.getPath(compilation.options.output.path, {});

export class Assets {
  constructor(
    readonly compilation: Compilation,
    readonly compactor: Compactor,
  ) {}

  /** Compacts the modules that no loader saw, such as copied ones. */
  async compactUnseen(warn: Warn): Promise<Result[]> {
    const names = this.#names();
    const files: BuildFiles = {
      has: (fileName) => names.has(fileName),
      read: (fileName) => this.#read(names.get(fileName)),
    };
    const modules = [...names].flatMap(([fileName, name]) => {
      const source = this.compilation.getAsset(name)?.info.sourceFilename?.replace(/\?.*/s, "");
      if (![fileName, source ?? ""].some((each) => WASM_FILE.test(each))) return [];
      return [{ name, bytes: this.#read(name), path: source ?? fileName, output: { fileName, files } }];
    });
    const texts = () => [...names.keys()].filter((name) => TEXT_FILE.test(name)).map(files.read);
    const compacted = await this.compactor.compactAll(modules, () => Promise.resolve(texts()), warn);
    for (const [{ name }, result] of compacted) {
      const { wasm, replacedMap } = result;
      const mapName = replacedMap && names.get(replacedMap.fileName);
      if (mapName) this.#replace(mapName, asBuffer(replacedMap.text));
      this.#replace(name, wasm);
      this.#renewHash(name, result, texts());
    }
    return compacted.map(([, result]) => result);
  }

  /** Until the build `hasPages`, one that is on disk may be left from the last build. */
  async settle(results: Result[], hasPages: boolean, warn: Warn): Promise<Map<Result, Output[]>> {
    if (results.length === 0) return new Map();
    const names = this.#names();
    const outputs = [...names].map(([fileName, name]) => ({
      name: fileName,
      bytes: this.#read(name),
      replace: (bytes: Uint8Array) => {
        this.#replace(name, bytes);
      },
    }));
    const folder = outputFolderOf(this.compilation);
    const others = hasPages
      ? await textsNear(
          folder,
          outputs.map(({ name }) => join(folder, name)),
        )
      : [];
    const shipped = await settle(this.compactor, results, [...outputs, ...others], warn);
    for (const { replacedMap } of results.filter((result) => !shipped.has(result))) {
      const mapName = replacedMap && names.get(replacedMap.fileName);
      if (mapName) this.#replace(mapName, replacedMap.original);
    }
    return shipped;
  }

  async emitMaps(shipped: Map<Result, Output[]>): Promise<void> {
    const folder = outputFolderOf(this.compilation);
    for (const [result, files] of shipped) {
      for (const { name } of files) {
        const map = await this.compactor.mapFor(result, folder, name, this.#published());
        if (map && !this.compilation.getAsset(map.fileName))
          this.compilation.emitAsset(map.fileName, this.#sourceOf(map.text), { development: true });
      }
    }
  }

  #published(): Published {
    const { devtool } = this.compilation.options;
    // With `eval` alone there is no map.
    if (typeof devtool !== "string" || !devtool.includes("source-map") || devtool.includes("hidden"))
      return "nothing";
    return devtool.includes("nosources") ? "positions" : "sources";
  }

  /** From file names to asset names. */
  #names(): Map<string, string> {
    return new Map(this.compilation.getAssets().map(({ name }) => [fileNameOf(name), name]));
  }

  #read(name = ""): Buffer {
    return asBuffer(this.compilation.getAsset(name)?.source.source() ?? "");
  }

  #sourceOf(contents: string | Uint8Array) {
    return new this.compilation.compiler.webpack.sources.RawSource(asBuffer(contents));
  }

  #replace(name: string, bytes: Uint8Array): void {
    this.compilation.updateAsset(name, this.#sourceOf(bytes));
  }

  /** The bundler renews the content hashes that it knows of. Rspack does not know those of copied files. */
  #renewHash(name: string, { original, wasm }: Result, texts: Uint8Array[]): void {
    const { compilation } = this;
    const isKnown = compilation.getAsset(name)?.info.contenthash?.length;
    if (isKnown && compilation.options.optimization.realContentHash) return;
    const { hashFunction, hashSalt = "" } = compilation.options.output;
    const hash = (...parts: Uint8Array[]) =>
      compilation.compiler.webpack.util
        .createHash(hashFunction)
        .update(Buffer.concat([Buffer.from(hashSalt), ...parts]))
        .digest("hex");
    // Rspack hashes a file's length before its bytes.
    const withLength: HexHash = (bytes) =>
      hash(new Uint8Array(BigUint64Array.of(BigInt(bytes.length)).buffer), bytes);
    const newName = withNewDigest(name, original, wasm, [hash, withLength]);
    // A script that has the old name would not follow.
    if (newName !== name && !texts.some((text) => asBuffer(text).includes(name)))
      compilation.renameAsset(name, newName);
  }
}
