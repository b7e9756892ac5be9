import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { browse, fixture, native, PACKAGE, PUZZLES, ROOT, withLink } from "./support.js";

const SITE = join(ROOT, "npm/dist");
const choose = (page, name, buffer) =>
  page.setInputFiles("#file", { name, buffer, mimeType: "application/wasm" });

test("the sample works by keyboard at phone width, and nothing is sent", async (context) => {
  const browser = await browse(context, SITE, { viewport: { width: 360, height: 700 } });
  if (!browser) return;
  const { page, problems, requests, origin } = browser;
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.waitForSelector("#download");
  const cards = await page.locator(".cards div").allTextContents();
  assert.match(
    cards[0],
    new RegExp(`^File bytes-[\\d.]+%1,727 → ${native(PUZZLES).length.toLocaleString("en")}$`),
  );
  assert.match(cards.join("\n"), /Gzip bytes-.*\nBrotli bytes-/);
  assert.match(await page.locator(".bars").nth(1).textContent(), /count_primes/);
  assert.match(await page.locator("function-list tbody").textContent(), /count_primes/);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));

  const downloading = page.waitForEvent("download");
  for (const key of ["Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  const download = await downloading;
  assert.equal(download.suggestedFilename(), "sample.compact.wasm");
  assert.deepEqual(readFileSync(await download.path()), native(PUZZLES));
  assert.deepEqual(problems, []);
  assert.deepEqual(
    requests.filter((request) => !request.startsWith(`GET ${origin}`) || request.includes("?")),
    [],
  );
});

test("a long run shows progress and can be cancelled, and a dropped file then works", async (context) => {
  const browser = await browse(context, SITE);
  if (!browser) return;
  const { page } = browser;
  await page.selectOption("#effort", "best");
  await page.setInputFiles("#file", join(PACKAGE, "dist/api/engine.wasm"));
  await page.waitForFunction(() => document.querySelector("progress").position > 0);
  const [worker] = page.workers();
  await Promise.all([worker.waitForEvent("close", { timeout: 120_000 }), page.press("#cancel", "Enter")]);
  assert.equal(await page.textContent("#status"), "Cancelled.");
  assert.equal(await page.evaluate(() => document.activeElement.id), "choose");

  const dataTransfer = await page.evaluateHandle(
    (bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(bytes)], "dropped.wasm"));
      return transfer;
    },
    [...PUZZLES],
  );
  await page.dispatchEvent("#drop", "drop", { dataTransfer });
  await page.waitForSelector("#download");
  assert.equal(await page.textContent("#report h1"), "dropped.wasm");
});

test("a wrong file gets a plain message, and names stay text", async (context) => {
  const browser = await browse(context, SITE);
  if (!browser) return;
  const { page, problems } = browser;
  const errorFor = async (name, buffer) => {
    await choose(page, name, buffer);
    return page.locator("#error:not(:empty)").textContent();
  };
  const markup = "<img src=x onerror=alert(1)>";
  assert.equal(
    await errorFor(markup, fixture("refused/html.wasm")),
    `${markup}: not WebAssembly but an HTML or XML page; a download may have failed (at offset 0x0).`,
  );
  assert.match(
    await errorFor("split.wasm", withLink(PUZZLES, "a", "external_debug_info")),
    /Drop debug data/,
  );
  await page.check("#strip");
  await page.waitForSelector("#download");

  const name = `</script></main>${markup}`;
  await choose(
    page,
    markup,
    native(`(module (func (export "${name}") (param i32) (result i32) (local.get 0)))`),
  );
  await page.waitForSelector("#download");
  assert.ok((await page.textContent("function-list tbody")).includes(name));
  assert.deepEqual([await page.locator("img").count(), problems], [0, []]);
});
