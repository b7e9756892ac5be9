// Compacts the modules that a script holds as base 64.

import type { Compactor, Module, Result, Warn } from "./compactor.js";
import { asBuffer } from "./files.js";
import { embeddedModules, literalsFor } from "./rules.js";

/** The magic number in base 64, or as text. A script without it is not worth loading the engine for. */
// eslint-disable-next-line no-control-regex -- a literal can hold the byte itself
export const START_OF_MODULE = /AGFzbQ|asm(\x01|\\x01|\\u0001)/;

export const mayHoldModule = (script: Buffer): boolean => START_OF_MODULE.test(script.toString("latin1"));

export interface Script {
  bytes: Buffer;
  path: string;
  /** Where else a module's hash may stand. */
  otherTexts?: () => Promise<Uint8Array[]>;
  /** The source file of a module that the bundler itself has inlined. */
  sourceOf?: (wasm: Uint8Array) => string | undefined;
}

export interface Edit {
  /** The bytes of the old base 64. */
  start: number;
  end: number;
  literal: string;
  result: Result;
}

export async function modulesOf({
  bytes: script,
  path,
  sourceOf,
}: Script): Promise<(Module & Pick<Edit, "start" | "end">)[]> {
  if (!mayHoldModule(script)) return [];
  return (await embeddedModules(script)).map(({ start, end, obstacle }) => {
    // One that is not in base 64 is only told of, and any bytes that are its own will do for that.
    const bytes =
      start === end ? script.subarray(start) : Buffer.from(script.toString("latin1", start, end), "base64");
    const source = sourceOf?.(bytes);
    const origin = source ? { path: source } : { path, isEmbedded: true, obstacle: obstacle ?? undefined };
    return { start, end, bytes, ...origin };
  });
}

export async function editsOf(compactor: Compactor, script: Script, warn: Warn): Promise<Edit[]> {
  const modules = await modulesOf(script);
  const texts = async () => [script.bytes, ...((await script.otherTexts?.()) ?? [])];
  const results = new Map(await compactor.compactAll(modules, texts, warn));
  if (results.size === 0) return [];
  const newModules = modules.map((module) => results.get(module)?.wasm ?? module.bytes);
  const literals = await literalsFor(script.bytes, newModules);
  return modules.flatMap((module, position) => {
    const [result, literal] = [results.get(module), literals[position]];
    return result && literal ? [{ start: module.start, end: module.end, literal, result }] : [];
  });
}

/**
 * For a script that the bundler has yet to parse. Spaces after each literal keep all other code in its
 * column, so every source map stays true, and the bundler drops them when it prints or minifies the script.
 */
export function applyInPlace(script: Buffer, edits: Edit[]): Buffer {
  let copied = 0;
  const parts = edits.flatMap(({ start, end, literal }) => {
    const before = script.subarray(copied, start);
    const quote = /^\\*["'`]/.exec(script.toString("latin1", end, end + 8))?.[0];
    copied = end + (quote?.length ?? 0);
    return [before, asBuffer(quote ? (literal + quote).padEnd(copied - start) : literal)];
  });
  return Buffer.concat([...parts, script.subarray(copied)]);
}
