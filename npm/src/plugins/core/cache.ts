// Values on disk, a file each. A cache that cannot be read or written only costs time.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { digest } from "./digest.js";
import { writeWhole } from "./files.js";

const DIGEST_LENGTH = 64;

export async function readEntry(folder: string, key: string): Promise<unknown> {
  try {
    const file = await readFile(join(folder, key));
    const entry = file.subarray(DIGEST_LENGTH);
    // A damaged entry must never be shipped.
    const isIntact = file.toString("latin1", 0, DIGEST_LENGTH) === digest(key, entry);
    return isIntact ? deserialize(entry) : undefined;
  } catch {
    return undefined;
  }
}

export async function writeEntry(folder: string, key: string, value: unknown): Promise<void> {
  const entry = serialize(value);
  await writeWhole(join(folder, key), Buffer.concat([Buffer.from(digest(key, entry)), entry]));
}
