// Makers of one entry that run at once. They know of each other only through files, so one process will do.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { PACKAGE, project } from "./support.js";

const { readOrMake } = await import(pathToFileURL(join(PACKAGE, "dist/plugins/core/cache.js")));

test("an entry is made once, even if that takes longer than the wait for a dead process", async (context) => {
  const [folder, make] = [project({}), context.mock.fn(() => setTimeout(3000, "made"))];
  const all = await Promise.all([1, 2, 3].map(() => readOrMake(folder, "key", make)));
  assert.deepEqual(all, Array(3).fill({ value: "made", wasCached: false }));
  assert.deepEqual(await readOrMake(folder, "key", make), { value: "made", wasCached: true });
  assert.deepEqual([make.mock.callCount(), readdirSync(folder)], [1, ["key"]]);
});

test("a maker that was killed, or that fails, stops no other", async () => {
  const folder = project({ "killed.pending": "..." });
  const made = { value: "made", wasCached: false };
  assert.deepEqual(await readOrMake(folder, "killed", async () => "made"), made);

  let other;
  const fail = async () => {
    other = readOrMake(folder, "failed", async () => "made");
    throw new Error(await setTimeout(50, "refused"));
  };
  await assert.rejects(readOrMake(folder, "failed", fail), /refused/);
  assert.deepEqual([await other, readdirSync(folder)], [made, ["failed", "killed"]]);
});
