// The HTML report, as the command writes it. The page shows the same markup.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { browserTest, PHONE } from "./page-browser.js";
import { BINARY, project } from "./support.js";

const range = (count, item) => Array.from({ length: count }, (_, index) => item(index)).join(" ");

/** Passes its parameter through `count` locals, of which none is needed. */
const copies = (
  name,
  count,
) => `(func ${name} (param $x i32) (result i32) (local ${range(count, () => "i32")})
  ${range(count, (index) => `local.get ${index} local.set ${index + 1}`)} local.get ${count})`;
/** Large, and with nothing to gain. */
const tight = (index) =>
  `(func $tight${index} (param i32) (result i32) local.get 0 ${range(100, () => "i32.eqz")})`;

// Functions 0 to 11 are the largest, and 12 to 29 gain most. The last has no name.
const MANY = `(module ${range(12, tight)} ${range(17, (index) => copies(`$f${index + 1}`, index + 1))} ${copies("", 20)})`;
const HOSTILE_NAMES = [`</script><img src=x onerror="document.title='run'">`, "\u001b[2J\u009b\u202e&amp;"];
const spell = (name) => Buffer.from(name).toString("hex").replace(/../g, "\\$&");
const HOSTILE = `(module ${HOSTILE_NAMES.map((name) => copies(`(export "${spell(name)}")`, 2)).join(" ")})`;
const NAMES = ".functions td:nth-child(2)";

async function openReport(visit, files, ...flags) {
  const options = { cwd: project(files), maxBuffer: Infinity };
  const html = execFileSync(BINARY, [...Object.keys(files), "--quiet", "--html", "-", ...flags], options);
  visit.routes["/report.html"] = (send) => send(html);
  await visit.open("report.html");
}

const names = (visit, within = "") =>
  visit.page.$$eval(`${within} ${NAMES}`, (cells) => cells.map((cell) => cell.firstChild.data));

browserTest("the list pages, sorts and filters, also by the label of an unnamed function", async (visit) => {
  const { page } = visit;
  await openReport(visit, { "many.wat": MANY });
  const first = await names(visit);
  assert.deepEqual([first.length, ...first.slice(0, 2)], [25, "function 29", "f17"]);
  await page.click(".more");
  assert.equal((await names(visit)).length, 30);
  for (const expected of [/^function 29$/, /^tight/]) {
    await page.click("button::-p-text(Locals before)");
    assert.match((await names(visit))[0], expected);
  }
  for (const [typed, found] of [
    ["F16", ["f16"]],
    ["function 2", ["function 29"]],
    ["28", ["f17"]],
  ]) {
    await page.$eval("[type=search]", (input) => input.select());
    await page.type("[type=search]", typed);
    assert.deepEqual(await names(visit), found);
  }
});

browserTest("each function that gained most has a chart, which its name opens", async (visit) => {
  const { page } = visit;
  await openReport(visit, { "many.wat": MANY });
  const links = await page.$$(".bars a");
  assert.equal(links.length, 10);
  for (const link of links) {
    const [hash, name] = await link.evaluate((it) => [it.hash, it.textContent]);
    await link.click();
    assert.equal(await visit.text(`${hash}[open] summary code`), name);
    assert.ok(await page.$eval(`${hash} path`, (path) => path.getBoundingClientRect().width > 0));
  }
  const widths = await page.$$eval(".bars rect", (bars) => bars.map((bar) => bar.getAttribute("width")));
  assert.deepEqual([widths[0], parseFloat(widths[9]) < 50], ["100.0%", true]);
});

browserTest("the details of a row need no mouse", async (visit) => {
  const { page } = visit;
  await openReport(visit, { "many.wat": MANY });
  assert.equal(await visit.text("row-picker p"), "parameter 0 (x): i32, accessed 1 time");
  await page.focus("row-picker input");
  await page.keyboard.press("ArrowRight");
  assert.equal(await visit.text("row-picker p"), "local 1: i32, accessed 2 times");
  assert.equal(await page.$eval("row-picker input", (it) => it.ariaValueText), await visit.text(".picked"));
  // The middle of 21 rows.
  await page.click(".plot svg");
  assert.equal(await visit.text("row-picker p"), "local 10: i32, accessed 2 times");
});

browserTest("at phone width the figures are on the screen", async (visit) => {
  await visit.page.setViewport(PHONE);
  const data = `(memory 200) (data (i32.const 0) "${"a".repeat(11_000_000)}")`;
  const wide = `(module ${data} ${copies(`$${"long_name_".repeat(20)}`, 9000)})`;
  await openReport(visit, { "many.wat": MANY, "wide.wat": wide }, "--fast");
  assert.deepEqual(await visit.offScreen("html, .scroll, .cards div, td, .functions th, row-picker p"), []);
  const shown = (selector) =>
    visit.page.$$eval(selector, (all) =>
      all.filter((it) => it.checkVisibility()).map((it) => it.textContent.trim()),
    );
  const headers = ["Function", "Bytes before", "Saved", "Saved %", "Locals before", "Locals after"];
  assert.deepEqual(await shown("section:first-child .functions th"), headers);
  assert.match(
    (await shown("section:last-child .totals tbody tr:first-child td")).join(" "),
    /^11,\S+ 11,\S+ -\S+%$/,
  );
});

browserTest("names stay text, and the report asks for nothing", async (visit) => {
  await openReport(visit, { "many.wat": MANY, "hostile.wat": HOSTILE });
  const expected = [HOSTILE_NAMES[0], String.raw`\u{1b}[2J\u{9b}\u{202e}&amp;`];
  assert.deepEqual((await names(visit, "section:last-child")).sort(), expected);
  assert.deepEqual(await visit.texts("img, [src]"), []);
  assert.equal(await visit.page.title(), "2 inputs · wasm-regcompact");
  assert.deepEqual(visit.requests, ["GET /report.html"]);
});
