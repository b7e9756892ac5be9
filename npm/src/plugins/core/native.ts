// Has the native command answer a request, on all cores. src/requests/pipe.rs is the other side.

import { spawn } from "node:child_process";
import { once as event } from "node:events";
import { buffer } from "node:stream/consumers";
import { once } from "../../api/api.js";
import { checked, type Files, inputsOf, type Outputs } from "../../api/engine.js";
import { findCommand } from "../../platform.js";

const command = once(() => Promise.resolve().then(findCommand));

/** Returns nothing if there is no command, or if it cannot run here. */
export async function runCommand(request: object, files: Files): Promise<Outputs | undefined> {
  const parts = [...inputsOf(request, files)].flatMap(([name, bytes]) => [Buffer.from(name), bytes]);
  const stream = await exchange(parts).catch(() => undefined);
  if (!stream) return undefined;
  let offset = 0;
  const nextPart = () => {
    const start = offset + 4;
    offset = start + stream.readUInt32LE(offset);
    return stream.subarray(start, offset);
  };
  const outputs: Outputs = {};
  while (offset < stream.length) outputs[nextPart().toString()] = new Uint8Array(nextPart());
  return checked(outputs);
}

async function exchange(parts: Uint8Array[]): Promise<Buffer | undefined> {
  const path = await command();
  if (!path) return undefined;
  const child = spawn(path, ["--npm-request"], { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
  // If the command ends early, its exit code tells.
  child.stdin.on("error", () => undefined);
  for (const part of parts) {
    const length = Buffer.alloc(4);
    length.writeUInt32LE(part.length);
    child.stdin.write(length);
    child.stdin.write(part);
  }
  child.stdin.end();
  const [stream] = await Promise.all([buffer(child.stdout), event(child, "close")]);
  return child.exitCode === 0 && stream.length > 0 ? stream : undefined;
}
