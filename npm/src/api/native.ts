// Has the native command answer a request, on all cores. src/cli/commands/npm.rs is the other side.

import { spawn, spawnSync } from "node:child_process";
import { once as event } from "node:events";
import { availableParallelism } from "node:os";
import { findCommand } from "../platform.js";
import { type Answer, once } from "./api.js";
import { checked, decode, type Files, inputsOf, type Listeners, type Outputs, receive } from "./engine.js";
import { RegcompactError } from "./error.js";

const ARGUMENTS = ["--npm-request"];
const LENGTH_BYTES = 4;

// A bundler may have moved this file away from its package.
const command = once(() =>
  Promise.resolve()
    .then(findCommand)
    .catch(() => undefined),
);

let freeCores = availableParallelism();
const waiting: (() => void)[] = [];

/** Runs at most one job for each core at a time. */
export async function inTurn<T>(job: () => Promise<T>): Promise<T> {
  if (freeCores > 0) freeCores -= 1;
  else await new Promise<void>((start) => waiting.push(start));
  try {
    return await job();
  } finally {
    const next = waiting.shift();
    if (next) next();
    else freeCores += 1;
  }
}

/** Returns nothing if there is no command, or if it stops before any output. */
export async function runCommand(
  request: object,
  files: Files,
  listeners: Listeners = {},
  jobs?: number,
): Promise<Answer | undefined> {
  const [parts, path] = [streamOf(request, files), await command()];
  if (!path) return undefined;
  const threads = jobs && { RAYON_NUM_THREADS: String(Math.min(jobs, availableParallelism())) };
  const settings = { env: { ...process.env, ...threads }, windowsHide: true };
  const child = await start(path, settings).catch(() => undefined);
  if (!child) return undefined;
  const closed = event(child, "close");
  // If the command ends early, its exit code tells.
  child.stdin.on("error", () => undefined);
  for (const part of parts) child.stdin.write(part);
  child.stdin.end();

  const outputs: Outputs = {};
  const read = readerInto(outputs, listeners);
  try {
    for await (const chunk of child.stdout) read(chunk as Buffer);
  } catch (error) {
    child.kill();
    throw error;
  } finally {
    await closed;
  }
  if (Object.keys(outputs).length === 0) return undefined;
  if (child.exitCode !== 0) throw crash(child.signalCode ?? child.exitCode);

  const askAtOnce = (request: object, files: Files) => {
    const input = Buffer.concat(streamOf(request, files));
    const { stdout, status, signal, error } = spawnSync(path, ARGUMENTS, { ...settings, input });
    if (status !== 0) throw crash(error?.message ?? signal ?? status);
    const outputs: Outputs = {};
    readerInto(outputs, {})(stdout);
    return checked(outputs);
  };
  return { outputs: checked(outputs), askAtOnce };
}

async function start(path: string, settings: object) {
  const child = spawn(path, ARGUMENTS, { ...settings, stdio: ["pipe", "pipe", "ignore"] });
  await event(child, "spawn");
  return child;
}

const crash = (cause: string | number | null) =>
  new RegcompactError({ kind: "Crashed", reason: `the native command stopped (${String(cause)})` });

function streamOf(request: object, files: Files): Uint8Array[] {
  const parts = [...inputsOf(request, files)].flatMap(([name, bytes]) => [Buffer.from(name), bytes]);
  return parts.flatMap((part) => {
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32LE(part.length);
    return [length, part];
  });
}

/** Takes a stream in chunks that may be cut anywhere. */
function readerInto(outputs: Outputs, listeners: Listeners): (chunk: Uint8Array) => void {
  // Each yields the buffers to fill, one after the other.
  function* part() {
    const length = new Uint8Array(LENGTH_BYTES);
    yield length;
    const contents = new Uint8Array(new DataView(length.buffer).getUint32(0, true));
    yield contents;
    return contents;
  }
  function* stream(): Generator<Uint8Array, never> {
    for (;;) receive(outputs, decode(yield* part()), yield* part(), listeners);
  }
  const toFill = stream();
  let space = toFill.next().value;
  return (chunk) => {
    while (chunk.length > 0 || space.length === 0) {
      const taken = chunk.subarray(0, space.length);
      space.set(taken);
      [chunk, space] = [chunk.subarray(taken.length), space.subarray(taken.length)];
      if (space.length === 0) space = toFill.next().value;
    }
  };
}
