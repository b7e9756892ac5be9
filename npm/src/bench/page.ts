// The row of the page: opening it, choosing a file, and waiting for the link that downloads the result.

import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, extname, join } from "node:path";
import { chromium } from "playwright-core";
import { type Row, time } from "./time.js";

const TYPES: Partial<Record<string, string>> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
};

export const pageRow: Row = async (module) => {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) return "no Chromium";
  const server = createServer(({ url = "" }, response) => {
    const path = join(import.meta.dirname, "..", url);
    response.writeHead(existsSync(path) ? 200 : 404, {
      "content-type": TYPES[extname(path)] ?? "application/wasm",
    });
    response.end(existsSync(path) ? readFileSync(path) : undefined);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage();
    return await time(async () => {
      await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/index.html`);
      await page.setInputFiles("#file", module);
      await page.waitForSelector("#downloads a", { timeout: 600_000 });
    });
  } finally {
    await browser.close();
    server.close();
  }
};
