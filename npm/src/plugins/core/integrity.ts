// Subresource integrity hashes in a build. A browser refuses a file that no longer fits its own.

import { createHash } from "node:crypto";

export const TEXT_FILE = /\.(html?|json|[cm]?js)$/i;

export type IntegrityTest = (file: string | Uint8Array) => boolean;

/** Returns a test of whether any of `texts` holds the integrity hash of a file. */
export function integrityTest(texts: (string | Uint8Array)[]): IntegrityTest {
  const hashesIn = (text: string | Uint8Array) =>
    Buffer.from(text)
      .toString()
      .match(/sha(256|384|512)-[\w+/]{43,}/g) ?? [];
  const found = new Set(texts.flatMap(hashesIn));
  const hashOf = (file: string | Uint8Array, algorithm: string) =>
    `${algorithm}-${createHash(algorithm).update(file).digest("base64").replaceAll("=", "")}`;
  return (file) =>
    found.size > 0 && ["sha256", "sha384", "sha512"].some((algorithm) => found.has(hashOf(file, algorithm)));
}
