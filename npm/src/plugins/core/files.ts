// Names and contents of files. Other tools create and delete files while a build runs, so none is sure to exist.

import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";

export const WASM_FILE = /\.[wW][aA][sS][mM]$/;
export const SCRIPT_FILE = /\.([cm]?[jt]sx?|json)$/;
/** Where a build may state the hash of a module. */
export const TEXT_FILE = /\.(x?html?|json|webmanifest|[cm]?js)$/i;

export const toSlashes = (path: string): string => path.replaceAll(sep, "/");

export const isInside = (path: string, folder: string): boolean =>
  (path + sep).startsWith(folder.endsWith(sep) ? folder : folder + sep);

export const real = (path: string): Promise<string> => realpath(path).catch(() => path);

/** Such an output folder has the project's sources too. */
export const holdsProject = async (folder: string, root: string): Promise<boolean> =>
  isInside(await real(root), await real(folder));

export const isSame = (left: Uint8Array | undefined, right: Uint8Array): boolean =>
  left?.length === right.length && Buffer.compare(left, right) === 0;

/** A view, and no copy. */
export const asBuffer = (contents: string | Uint8Array): Buffer =>
  typeof contents === "string"
    ? Buffer.from(contents)
    : Buffer.from(contents.buffer, contents.byteOffset, contents.length);

export const readIfThere = (path: string): Promise<Buffer | undefined> =>
  readFile(path).catch(() => undefined);

/** The contents of those paths that are files. One is open at a time, as a site can have any number. */
export async function readAll(paths: Iterable<string>): Promise<Map<string, Buffer>> {
  const contents = new Map<string, Buffer>();
  for (const path of paths) {
    const bytes = await readIfThere(path);
    if (bytes) contents.set(path, bytes);
  }
  return contents;
}

/** All but the folders under `folder`. No symbolic link is followed. */
export async function listPaths(folder: string, { recursive = true } = {}): Promise<string[]> {
  const entries = await readdir(folder, { recursive, withFileTypes: true }).catch(() => []);
  return entries.filter((entry) => !entry.isDirectory()).map((entry) => join(entry.parentPath, entry.name));
}

/** The same, as paths from `folder` with forward slashes. */
export const listFiles = async (folder: string): Promise<string[]> =>
  (await listPaths(folder)).map((path) => toSlashes(relative(folder, path)));

/** A reader sees all of the file or none, and another name of the old file keeps the old contents. */
export async function writeWhole(path: string, contents: string | Uint8Array): Promise<void> {
  const temporary = `${path}.${randomUUID()}`;
  const old = await stat(path).catch(() => undefined);
  await mkdir(dirname(path), { recursive: true });
  try {
    await writeFile(temporary, contents, { mode: old?.mode });
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}
