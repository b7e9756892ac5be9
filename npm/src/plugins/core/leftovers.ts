// Tells the modules that another build left in an output folder from those that this build copies there.
//
// A file's time lags `Date.now()` by up to a tick, and by any amount on a shared drive. So it is only ever
// compared with another file's time.

import { randomUUID } from "node:crypto";
import { lstat, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { listFiles, WASM_FILE } from "./files.js";

/** The time of each one's last change, by its name in the folder. A file that has changed since is none. */
export type Leftovers = Map<string, bigint>;

/** The coarsest clock that is waited for. Those of Linux and Windows tick within 16 ms. */
const LONGEST_TICK_MS = 50;

/** A time that is past that of every file so far, and not past that of any later one. */
export async function nextFileTime(): Promise<bigint> {
  const path = join(tmpdir(), `wasm-regcompact-${randomUUID()}`);
  const marker = await open(path, "wx");
  try {
    const touch = async () => {
      await marker.write("x");
      return (await marker.stat({ bigint: true })).ctimeNs;
    };
    const first = await touch();
    for (let waited = 0; waited < LONGEST_TICK_MS; waited += 1) {
      const time = await touch();
      if (time > first) return time;
      await setTimeout(1);
    }
    return first;
  } finally {
    await marker.close();
    await rm(path, { force: true });
  }
}

/**
 * Call this as soon as the folder is known. `start` is from `nextFileTime` at the start of the build, and only
 * decides for what plugins have copied in between.
 */
export async function findLeftovers(folder: string, start: bigint | undefined): Promise<Leftovers> {
  const leftovers: Leftovers = new Map();
  for (const name of (await listFiles(folder)).filter((name) => WASM_FILE.test(name))) {
    const file = await lstat(join(folder, name), { bigint: true }).catch(() => undefined);
    if (file && (start === undefined || file.ctimeNs < start)) leftovers.set(name, file.ctimeNs);
  }
  return leftovers;
}
