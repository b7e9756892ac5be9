// Values on disk, a file each. A cache that cannot be read or written only costs time.

import { mkdir, open, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";
import { digest } from "./digest.js";
import { writeWhole } from "./files.js";

const DIGEST_LENGTH = 64;

// A process that makes an entry keeps adding to a file beside it. Others wait only while that grows, so a
// process that was killed holds up nobody for long.
const HEARTBEAT_MS = 100;
const LONGEST_SILENCE_MS = 2000;
const POLL_MS = 10;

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

/** Reads an entry, or else makes it. Processes that want the same one at once, as those of Next.js do, share the work. */
export async function readOrMake<T>(
  folder: string,
  key: string,
  make: () => Promise<T>,
): Promise<{ value: T; wasCached: boolean }> {
  const read = () => readEntry(folder, key) as Promise<T | undefined>;
  const cached = await read();
  if (cached) return { value: cached, wasCached: true };

  const path = join(folder, `${key}.pending`);
  const claim = await mkdir(folder, { recursive: true })
    .then(() => open(path, "ax"))
    .catch(() => undefined);
  if (!claim) await waitWhileGrowing(path);
  const heartbeat = claim && setInterval(() => void claim.write(".").catch(() => undefined), HEARTBEAT_MS);
  try {
    let value = await read();
    if (!value) await writeEntry(folder, key, (value = await make())).catch(() => undefined);
    return { value, wasCached: false };
  } finally {
    clearInterval(heartbeat);
    await claim?.close().catch(() => undefined);
    await rm(path, { force: true }).catch(() => undefined);
  }
}

async function waitWhileGrowing(path: string): Promise<void> {
  for (let size = 0, grewAt = performance.now(); performance.now() - grewAt < LONGEST_SILENCE_MS;) {
    const file = await stat(path).catch(() => undefined);
    if (!file) return;
    if (file.size !== size) [size, grewAt] = [file.size, performance.now()];
    await setTimeout(POLL_MS);
  }
}
