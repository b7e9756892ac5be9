// Finds the native command, which is in a package of its own for each platform.

import { createRequire } from "node:module";

const load = createRequire(import.meta.url);

export const SCOPE = "@wasm-regcompact/";

/** Such as `darwin-arm64` or `linux-x64-musl`. */
export function platform(): string {
  const name = `${process.platform}-${process.arch}`;
  if (process.platform !== "linux") return name;
  // Otherwise the report looks up the name of each open socket.
  const report = Object.assign(process.report, { excludeNetwork: true }).getReport();
  return `${name}-${"glibcVersionRuntime" in (report as { header: object }).header ? "gnu" : "musl"}`;
}

/** The registry's package has them as optional dependencies, and a local build as optional peers. */
export function builtPlatforms(): string[] {
  const own = load("../package.json") as Partial<Record<"optionalDependencies" | "peerDependencies", object>>;
  const names = Object.keys({ ...own.optionalDependencies, ...own.peerDependencies });
  return names.filter((name) => name.startsWith(SCOPE)).map((name) => name.slice(SCOPE.length));
}

export function findCommand(): string | undefined {
  const name = platform();
  if (!builtPlatforms().includes(name)) return undefined;
  try {
    return load.resolve(`${SCOPE}${name}/wasm-regcompact${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return undefined;
  }
}
