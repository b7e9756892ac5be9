#!/usr/bin/env node
// Runs the native command from the package for this platform, and ends as it does.

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { builtPlatforms, findCommand, platform, SCOPE } from "./platform.js";

const FORWARDED: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
const ELSEWHERE = `These work without it:
  the JavaScript API and the bundler plugins of this package, on any platform
  cargo install --locked --path .   in a clone, wherever Rust runs`;

function fail(message: string): never {
  console.error(`error: ${message}`);
  process.exit(1);
}

function failForLackOfCommand(): never {
  const built = builtPlatforms();
  const cause = built.includes(platform())
    ? `the native command is in ${SCOPE}${platform()}, which is not installed. Install its tarball too, or ` +
      "install again without --omit=optional, and do not copy node_modules from another platform"
    : `this build of wasm-regcompact has no native command for ${platform()}` +
      (built.length > 0 ? `, only for ${built.join(", ")}` : "");
  fail(`${cause}.\n${ELSEWHERE}`);
}

/** The standard streams, and each descriptor that an argument names, which Node would close. */
function descriptors(args: string[]): (number | "ignore")[] {
  const named = args.flatMap((arg) => /\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(arg)?.[1] ?? []).map(Number);
  const open = [0, 1, 2, ...named.filter((descriptor) => existsSync(`/dev/fd/${descriptor}`))];
  return Array.from({ length: Math.max(...open) + 1 }, (_, each) => (open.includes(each) ? each : "ignore"));
}

const args = process.argv.slice(2);
const binary = findCommand() ?? failForLackOfCommand();
// The handlers come first, so that no signal ends this process and leaves the command running.
for (const signal of FORWARDED) process.on(signal, () => child.kill(signal));
const child = spawn(binary, args, { stdio: descriptors(args) });
child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
child.on("exit", (code, signal) => {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
  if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
});
