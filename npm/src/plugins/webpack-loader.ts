// Runs before any other loader, so that webpack hashes, inlines or parses the compacted module.

import type { LoaderContext } from "webpack";
import type { Warn } from "./core/compactor.js";

export interface LoaderOptions {
  compact: (bytes: Buffer, path: string, warn: Warn) => Promise<Uint8Array>;
}

export const raw = true;

export default async function load(this: LoaderContext<LoaderOptions>, bytes: Buffer): Promise<Buffer> {
  // The plugin has a cache, and must see each module in each build to emit its map.
  this.cacheable(false);
  const warn: Warn = (message) => {
    this.emitWarning(Object.assign(new Error(message), { hideStack: true }));
  };
  return Buffer.from(await this.getOptions().compact(bytes, this.resourcePath, warn));
}
