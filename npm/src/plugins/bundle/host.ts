import { dirname, resolve } from "node:path";
import type { NormalizedOutputOptions, PluginContext } from "rollup";
import type { Warn } from "../core/compactor.js";

/** What differs between Vite and the bundlers that it is built on. */
export interface Host {
  isOn: (context: PluginContext) => boolean;
  publicFolders: () => string[];
  /** A program that calls Rollup need not close its bundle. */
  isSureToClose: boolean;
  summarise: (context: PluginContext) => void;
}

export const warnThrough =
  (context: PluginContext): Warn =>
  (message) => {
    context.warn(message);
  };

export const folderOf = ({ dir, file }: NormalizedOutputOptions): string =>
  resolve(dir ?? dirname(file ?? ""));
