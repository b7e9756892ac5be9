import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { delimiter, dirname, extname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

/** Where run.js has installed the tarballs. */
export const APP = process.env.WASM_REGCOMPACT_APP;
export const ROOT = resolve(import.meta.dirname, "../..");
export const PACKAGE = join(APP, "node_modules/wasm-regcompact");
/** Where the frameworks, the package managers and the oldest versions of each tool are installed. */
export const PROJECTS = join(import.meta.dirname, "projects");
const SCOPE = join(APP, "node_modules/@wasm-regcompact");
export const BINARY = join(SCOPE, readdirSync(SCOPE)[0], "wasm-regcompact");

export const requireInApp = createRequire(join(APP, "index.js"));
export const installed = async (name) => (await import(pathToFileURL(join(APP, "import.js")))).default(name);
export const fixture = (path) => readFileSync(join(ROOT, "fixtures", path));
export const PUZZLES = fixture("compiled/puzzles.wasm");

/** What the native command makes of a module. */
export const native = (wasm, ...flags) =>
  execFileSync(BINARY, ["-", "-o", "-", "--quiet", ...flags], {
    input: wasm,
    maxBuffer: Infinity,
    stdio: "pipe",
  });

/** A module, an earlier output of it with other slots, and what the command makes of it to follow that. */
export function releases() {
  const wasm = withSection(fixture("debug/ledger-O0-dwarf4.wasm"), "tag", "release");
  const previous = native(wasm, "--reuse", "fifo");
  const following = native(wasm, "--previous", join(project({ "old.wasm": previous }), "old.wasm"));
  assert.ok(!following.equals(native(wasm)));
  return { wasm, previous, following };
}

export const integrityOf = (wasm) => `sha384-${createHash("sha384").update(wasm).digest("base64")}`;

const leb = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...leb(value >>> 7)]);
const sized = (bytes) => Buffer.concat([Buffer.from(leb(Buffer.byteLength(bytes))), Buffer.from(bytes)]);

export const withSection = (wasm, name, data) =>
  Buffer.concat([wasm, Buffer.of(0), sized(Buffer.concat([sized(name), Buffer.from(data)]))]);
export const withLink = (wasm, url, section = "sourceMappingURL") => withSection(wasm, section, sized(url));

/** A module unlike any with another tag. Bundlers inline a small one, but not a large one. */
export const small = (tag) => withSection(PUZZLES, "tag", tag);
export const large = (tag) => withSection(PUZZLES, "tag", tag.padEnd(20_000));
export const BROKEN = large("broken").subarray(0, 15_000);

export function linkOf(wasm) {
  const [section] = WebAssembly.Module.customSections(new WebAssembly.Module(wasm), "sourceMappingURL");
  return section && Buffer.from(section, 1).toString();
}

/** A map of PUZZLES, with a new line every 15 bytes from offset 496 on. */
export const MAP = JSON.stringify({
  version: 3,
  sources: ["puzzles.c"],
  sourcesContent: ["private text"],
  names: [],
  mappings: `gfAAA${",eACA".repeat(40)}`,
});

/** The mappings that the native command makes of MAP. */
export function nativeMappings(wasm) {
  const folder = project({ "in.wasm": wasm, "given.map": MAP });
  const flags = ["--input-source-map", "given.map", "--output-source-map", "out.map"];
  execFileSync(BINARY, ["in.wasm", "-o", "out.wasm", "--quiet", ...flags], { cwd: folder });
  return JSON.parse(readFileSync(join(folder, "out.map"))).mappings;
}

/** A new folder with these files, from which the installed packages resolve. */
export function project(files, parent = APP) {
  const folder = mkdtempSync(join(parent, "project-"));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

/** The contents of each file under a folder, by its relative path. */
export const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true })
      .filter((name) => statSync(join(folder, name)).isFile())
      .sort()
      .map((name) => [name, readFileSync(join(folder, name))]),
  );

export const named = (files, pattern) => Object.keys(files).filter((name) => pattern.test(name));
export const textOf = (files, pattern = /\.js$/) =>
  named(files, pattern)
    .map((name) => files[name].toString())
    .join("\n");

/** Serves a folder to this machine, and opens it in Chromium. Returns nothing if the test is skipped. */
export async function browse(test, folder, contextOptions = {}) {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath && process.env.CI) throw new Error("there is no Chromium");
  if (!executablePath) return test.skip("there is no Chromium on PATH or in $CHROMIUM");

  const files = filesIn(folder);
  const types = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".wasm": "application/wasm",
  };
  const server = createServer((request, response) => {
    const name = decodeURIComponent(request.url.slice(1)) || "index.html";
    response.writeHead(name in files ? 200 : 404, { "content-type": types[extname(name)] ?? "text/plain" });
    response.end(files[name]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({
    executablePath,
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  test.after(async () => {
    await browser.close();
    server.close();
  });
  const page = await browser.newPage(contextOptions);
  page.setDefaultTimeout(120_000);
  const [problems, requests] = [[], []];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.context().on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
  const origin = `http://127.0.0.1:${server.address().port}/`;
  await page.goto(origin);
  return { page, problems, requests, origin };
}
