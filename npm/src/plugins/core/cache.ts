// Results on disk, a file each. A cache that cannot be read or written only costs time.

import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { digest } from "./digest.js";
import type { Done } from "./worker.js";

const DIGEST_LENGTH = 64;

/** Another build that reads `path` meanwhile sees all of the file or none. */
export async function writeWhole(path: string, bytes: Uint8Array): Promise<void> {
  const temporary = `${path}.${randomUUID()}`;
  await mkdir(dirname(path), { recursive: true });
  try {
    await writeFile(temporary, bytes);
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}

export async function readEntry(folder: string, key: string): Promise<Done | undefined> {
  try {
    const file = await readFile(join(folder, key));
    const entry = file.subarray(DIGEST_LENGTH);
    // A damaged entry must never be shipped.
    const isIntact = file.toString("latin1", 0, DIGEST_LENGTH) === digest(key, entry);
    return isIntact ? (deserialize(entry) as Done) : undefined;
  } catch {
    return undefined;
  }
}

export async function writeEntry(folder: string, key: string, done: Done): Promise<void> {
  const entry = serialize(done);
  const file = Buffer.concat([Buffer.from(digest(key, entry)), entry]);
  await writeWhole(join(folder, key), file).catch(() => undefined);
}
