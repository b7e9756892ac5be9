import { createHash } from "node:crypto";

/** A SHA-256 in hexadecimal, which also depends on where one part ends and the next starts. */
export function digest(...parts: (string | Uint8Array)[]): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(`${Buffer.byteLength(part)}:`).update(part);
  return hash.digest("hex");
}

export type HexHash = (bytes: Uint8Array) => string;

const USUAL_HASHES = ["sha1", "sha256", "md5"].map(
  (algorithm): HexHash =>
    (bytes) =>
      createHash(algorithm).update(bytes).digest("hex"),
);

/** For a plugin that names a file after its digest by itself, as @rollup/plugin-wasm does. */
export function withNewDigest(
  name: string,
  old: Uint8Array,
  bytes: Uint8Array,
  hashes = USUAL_HASHES,
): string {
  return name.replace(/[\da-f]{6,}/g, (word) => {
    const hash = hashes.find((hash) => hash(old).startsWith(word));
    return hash ? hash(bytes).slice(0, word.length) : word;
  });
}
