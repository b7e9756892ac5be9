#!/usr/bin/env node
// Runs the native command from the package for this platform, and ends as it does.

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";

const require = createRequire(import.meta.url);

const SCOPE = "@wasm-regcompact/";
const FORWARDED: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
const ELSEWHERE = `These work without it:
  the JavaScript API and the bundler plugins of this package, on any platform
  cargo install --locked --path .   in a clone, wherever Rust runs`;

function fail(message: string): never {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** Such as `darwin-arm64` or `linux-x64-musl`. */
function platform(): string {
  const name = `${process.platform}-${process.arch}`;
  if (process.platform !== "linux") return name;
  // Otherwise the report looks up the name of each open socket.
  const report = Object.assign(process.report, { excludeNetwork: true }).getReport();
  return `${name}-${"glibcVersionRuntime" in (report as { header: object }).header ? "gnu" : "musl"}`;
}

function findBinary(): string {
  const own = require("../package.json") as { version: string; optionalDependencies: Record<string, string> };
  const name = SCOPE + platform();
  if (!(name in own.optionalDependencies)) {
    const built = Object.keys(own.optionalDependencies).join(", ").replaceAll(SCOPE, "");
    fail(`wasm-regcompact has no native command for ${platform()}, only for ${built}.\n${ELSEWHERE}`);
  }
  try {
    return require.resolve(`${name}/wasm-regcompact${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    fail(
      `the native command is in ${name}@${own.version}, which is not installed. Install again without ` +
        `--omit=optional, and do not copy node_modules from another platform.\n${ELSEWHERE}`,
    );
  }
}

/** The standard streams, and each descriptor that an argument names, which Node would close. */
function descriptors(args: string[]): (number | "ignore")[] {
  const named = args.flatMap((arg) => /\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(arg)?.[1] ?? []).map(Number);
  const open = [0, 1, 2, ...named.filter((descriptor) => existsSync(`/dev/fd/${descriptor}`))];
  return Array.from({ length: Math.max(...open) + 1 }, (_, each) => (open.includes(each) ? each : "ignore"));
}

const args = process.argv.slice(2);
const binary = findBinary();
// The handlers come first, so that no signal ends this process and leaves the command running.
for (const signal of FORWARDED) process.on(signal, () => child.kill(signal));
const child = spawn(binary, args, { stdio: descriptors(args) });
child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
child.on("exit", (code, signal) => {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
  if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
});
