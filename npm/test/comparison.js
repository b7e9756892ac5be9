// The rule for every plugin: with it, a build has the same files as without, but for the modules' bytes, their
// maps where the build publishes maps, and the hashes that follow.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { basename } from "node:path";
import { native } from "./support.js";

const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** A line for each file, without the hashes in those names that `other` lacks. */
function describe(files, other, convert, isCompared) {
  const changed = Object.keys(files).filter((name) => !(name in other));
  const hashes = changed.flatMap(
    (name) =>
      basename(name)
        .match(/[\w-]{8,}/g)
        ?.at(-1) ?? [],
  );
  const mask = (text) => hashes.reduce((text, hash) => text.replaceAll(hash, "#"), text);
  const inlined = (_, text) => digest(convert(Buffer.from(text, "base64")));
  const contentsOf = (name, bytes) => {
    if (name.endsWith(".wasm")) return digest(convert(bytes));
    if (!isCompared(name)) return "";
    return mask(bytes.toString("latin1")).replace(/(AGFzbQ[\w+/]{99,}=*)["'`] */g, inlined);
  };
  return Object.entries(files)
    .map(([name, bytes]) => `${mask(name)}\n${contentsOf(name, bytes)}`)
    .sort();
}

/** Positions move in a map, and a minifier picks its names by the letters in a script. */
export function assertSameButForModules(plain, ours, { isMinified = false } = {}) {
  const isCompared = (name) => !name.endsWith(".map") && !(isMinified && /\.m?js$/.test(name));
  assert.deepEqual(
    describe(ours, plain, (wasm) => wasm, isCompared),
    describe(plain, ours, native, isCompared),
  );
}
