// The package as users have it, with the command under test as its native command.

import { cpSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { type Api, askEngine, createApi } from "../api/api.js";
import { loadEngine } from "../api/load.js";
import { platform, SCOPE } from "../platform.js";

const NPM = resolve(import.meta.dirname, "../..");

export const COMMAND = resolve(process.env.WASM_REGCOMPACT ?? join(NPM, "../target/release/wasm-regcompact"));

/** The API as a browser has it. */
export const engine = createApi(askEngine(loadEngine));

/** A new folder, from which Next.js resolves. */
export const makeProject = (): string => mkdtempSync(join(NPM, "test/projects/project-"));

export function write(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** Lays the package out in `root` as a package manager would. */
export function install(root: string): Api {
  const [own, native] = [join(root, "node_modules/wasm-regcompact"), SCOPE + platform()];
  const manifest = JSON.parse(readFileSync(join(NPM, "package.json"), "utf8")) as object;
  write(join(own, "package.json"), JSON.stringify({ ...manifest, peerDependencies: { [native]: "*" } }));
  cpSync(join(NPM, "dist"), join(own, "dist"), { recursive: true });
  cpSync(COMMAND, join(root, "node_modules", native, "wasm-regcompact"));
  return createRequire(join(root, "main.js"))("wasm-regcompact") as Api;
}
