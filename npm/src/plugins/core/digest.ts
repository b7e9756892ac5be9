import { createHash } from "node:crypto";

/** A SHA-256 in hexadecimal, which also depends on where one part ends and the next starts. */
export function digest(...parts: (string | Uint8Array)[]): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(`${Buffer.byteLength(part)}:`).update(part);
  return hash.digest("hex");
}
