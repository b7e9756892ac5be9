// The loader for webpack, Rspack and Turbopack. It runs before any other.

import type { LoaderContext } from "webpack";
import type { Warn } from "../core/compactor.js";
import { compactAndRecord, type Recording } from "./records.js";

export type Load = (bytes: Buffer, path: string, warn: Warn) => Promise<Buffer>;

/** Next.js runs loaders in other processes, so there the options are plain data. */
export type LoaderOptions = { load: Load } | Recording;

export const raw = true;

export default function load(this: LoaderContext<LoaderOptions>, bytes: Buffer): Promise<Buffer> {
  const warn: Warn = (message) => {
    this.emitWarning(Object.assign(new Error(message), { hideStack: true, stack: "" }));
  };
  const options = this.getOptions();
  if (!("load" in options))
    return compactAndRecord(options, this.rootContext, bytes, this.resourcePath, warn);
  // The plugin has a cache, and must see each module in each build.
  this.cacheable(false);
  return options.load(bytes, this.resourcePath, warn);
}
