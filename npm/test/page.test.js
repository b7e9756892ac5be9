import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { browserTest, PHONE, SITE } from "./page-browser.js";
import {
  BINARY,
  fixture,
  linkOf,
  MAP,
  native,
  nativeMappings,
  project,
  PUZZLES,
  ROOT,
  withLink,
  withSection,
} from "./support.js";

/** Large enough that compacting it at best, or compressing it, takes many seconds. */
const large = () => ({ "large.wasm": readFileSync(join(SITE, "api/engine.wasm")) });
const DEBUG_BUILD = fixture("debug/ledger-O0-dwarf5.wasm");

// This comes first, since it builds the page for the others.
test("scripts/page builds the page and serves it", async (context) => {
  const server = spawn(join(ROOT, "scripts/page"), ["0"], { stdio: ["ignore", "pipe", "inherit"] });
  context.after(() => server.kill());
  let origin;
  for await (const line of createInterface(server.stdout)) {
    if ((origin = line.match(/http:\/\/127\.0\.0\.1:\d+\//)?.[0])) break;
  }
  assert.ok(origin, "it printed no address");
  const get = async (path) => Buffer.from(await (await fetch(origin + path)).arrayBuffer());
  assert.match(String(await get("")), /<title>Try wasm-regcompact/);
  assert.ok(WebAssembly.validate(await get("api/engine.wasm")));
  // A browser runs a module only with this type.
  assert.match((await fetch(`${origin}page/main.js`)).headers.get("content-type"), /javascript/);
});

browserTest("the sample works by keyboard at phone width, and nothing is sent", async (visit) => {
  const { page } = visit;
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.setViewport(PHONE);
  await visit.open();
  await page.focus("#choose");
  await press("Tab", "Enter");
  await visit.done("sample.wasm");
  assert.match(await visit.text(".bars"), /count_primes/);
  assert.match(await visit.text("function-list tbody"), /count_primes/);
  assert.deepEqual(await visit.offScreen("html, #report td, .cards div, button, #downloads a"), []);
  const saved = await visit.download("sample.compact.wasm", () => press("Tab", "Tab", "Tab", "Enter"));
  assert.deepEqual(saved, native(PUZZLES));
  assert.deepEqual(
    visit.requests.filter((request) => !/^GET [\w/.]+$/.test(request)),
    [],
  );
});

browserTest("a module is taken with its map, or gets it later", async (visit) => {
  const wasm = withLink(PUZZLES, "maps/app.map");
  await visit.open();
  await visit.drop({ "app.map": MAP });
  assert.match(await visit.error(), /^app.map is not a module/);
  await visit.drop({ "app.wasm": wasm });
  await visit.done("app.wasm");
  assert.match(await visit.text("#warnings"), /source map/);

  for (const give of [
    () => visit.drop({ "app.map": MAP }),
    () => visit.drop({ "app.map": MAP, "app.wasm": wasm }),
  ]) {
    await give();
    await visit.done("app.wasm");
    assert.equal(await visit.text("#warnings"), "");
    assert.equal(linkOf(await visit.download("app.compact.wasm")), "maps/app.compact.wasm.map");
    assert.equal(JSON.parse(await visit.download("app.compact.wasm.map")).mappings, nativeMappings(wasm));
  }
});

browserTest("a module is taken with its debug file, or gets it later, or goes without", async (visit) => {
  const wasm = withLink(withoutDwarf(DEBUG_BUILD), "app.debug.wasm", "external_debug_info");
  const files = { "app.debug.wasm": DEBUG_BUILD, "app.wasm": wasm };
  const folder = project(files);
  const flags = ["-o", "app.compact.wasm", "--output-debug-file", "app.compact.debug.wasm", "--quiet"];
  execFileSync(BINARY, ["app.wasm", ...flags], { cwd: folder });
  const compare = async () => {
    await visit.done("app.wasm");
    for (const name of ["app.compact.wasm", "app.compact.debug.wasm"]) {
      assert.deepEqual(await visit.download(name), readFileSync(join(folder, name)));
    }
  };
  await visit.open();
  await visit.choose(files);
  await compare();

  await visit.drop({ "app.wasm": wasm });
  assert.match(await visit.error(), /^app.wasm: .*Drop that file here too/);
  await visit.drop({ "app.debug.wasm": DEBUG_BUILD });
  await compare();

  await visit.drop({ "app.wasm": wasm });
  await visit.error();
  await visit.page.click("#way-out");
  await visit.done("app.wasm");
  assert.deepEqual(await visit.download("app.compact.wasm"), native(wasm, "--strip-debug"));

  await visit.drop({ "one.wasm": PUZZLES, "other.wasm": PUZZLES });
  assert.match(await visit.error(), /^Give one module at a time/);
});

/** The module up to its first DWARF section, which follows all that it needs to run. */
function withoutDwarf(wasm) {
  for (let start = 8; ;) {
    let [at, size, shift] = [start + 1, 0, 0];
    do size |= (wasm[at] & 127) << (7 * shift++);
    while (wasm[at++] > 127);
    if (wasm[start] === 0 && wasm.toString("latin1", at + 1, at + 8) === ".debug_")
      return wasm.subarray(0, start);
    start = at + size;
  }
}

browserTest("relocations and a signature each have a way out", async (visit) => {
  await visit.open();
  for (const [section, what, flag] of [
    ["reloc.CODE", "relocations", "--strip-relocations"],
    ["signature", "signature", "--strip-signatures"],
  ]) {
    const wasm = withSection(PUZZLES, section, [1, 0]);
    await visit.drop({ "app.wasm": wasm });
    assert.equal(await visit.error().then(() => visit.text("#way-out")), `Compact it without its ${what}`);
    await visit.page.click("#way-out");
    await visit.done("app.wasm");
    assert.deepEqual(await visit.download("app.compact.wasm"), native(wasm, flag));
  }
});

browserTest("a press that slips still downloads, and dragged text leaves the result", async (visit) => {
  const { page } = visit;
  const drag = async (selector, distance) => {
    const { x, y, height } = await (await page.$(selector)).boundingBox();
    await page.mouse.move(x + 30, y + height / 2);
    await page.mouse.down();
    await page.mouse.move(x + 30 + distance, y + height / 2 + 2, { steps: 5 });
    await page.mouse.up();
  };
  await visit.open();
  await visit.drop({ "app.wasm": PUZZLES });
  const status = await visit.done("app.wasm");
  assert.deepEqual(await visit.download("app.compact.wasm", () => drag("#downloads a", 12)), native(PUZZLES));

  const isLeftToBrowser = await page.evaluate(() => {
    const dataTransfer = new DataTransfer();
    dataTransfer.setData("text/plain", "Done");
    return document.body.dispatchEvent(
      new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }),
    );
  });
  assert.deepEqual([isLeftToBrowser, ...(await visit.texts("#status, #error"))], [false, status, ""]);
  assert.ok(await visit.isShown("#downloads a"));
});

browserTest("a sample that loads late does not replace a dropped file", async (visit) => {
  const asked = new Promise((resolve) => (visit.routes["/page/sample.wasm"] = resolve));
  await visit.open();
  await visit.page.click("#sample");
  const answer = await asked;
  await visit.drop({ "mine.wasm": PUZZLES });
  await visit.done("mine.wasm");
  answer();
  // A later request has arrived only after that answer. The effort restarts whichever file is current.
  await visit.page.evaluate(() => fetch("page/style.css").then((response) => response.text()));
  await visit.page.select("#effort", "fast");
  assert.match(await visit.done("\\w+.wasm"), /mine.wasm/);
});

browserTest("a cancelled module stays cancelled", async (visit) => {
  const { page } = visit;
  await visit.open();
  await page.select("#effort", "best");
  await visit.choose(large());
  await visit.until("#status", /^Compacting/);
  await page.waitForFunction(() => document.querySelector("progress").position > 0);
  await page.focus("#cancel");
  await page.keyboard.press("Enter");
  assert.equal(await page.evaluate(() => document.activeElement.id), "choose");
  await page.select("#effort", "fast");
  await page.click("#strip");
  assert.deepEqual([await visit.text("#status"), await visit.isShown("#running")], ["Cancelled.", false]);
  await visit.drop({ "next.wasm": PUZZLES });
  await visit.done("next.wasm");
});

browserTest("the result is offered before the report, and outlasts Cancel", async (visit) => {
  await visit.open();
  await visit.page.select("#effort", "fast");
  await visit.choose(large());
  await visit.until("#status", /is compacted and proved. Compressing/);
  assert.ok(await visit.isShown("#downloads a"));
  await visit.page.click("#cancel");
  assert.deepEqual(await visit.texts("#status, #report"), [
    "The report was cancelled. The result is ready.",
    "",
  ]);
  assert.ok((await visit.download("large.compact.wasm")).equals(native(large()["large.wasm"], "--fast")));
});

browserTest("the engine loads once, with a status", async (visit) => {
  const engine = large()["large.wasm"];
  const asked = new Promise(
    (resolve) => (visit.routes["/api/engine.wasm"] = (_, response) => resolve(response)),
  );
  await visit.open();
  await visit.drop({ "app.wasm": PUZZLES });
  await visit.until("#status", /^Loading the engine$/);
  const response = (await asked).writeHead(200, {
    "content-length": engine.length,
    "content-type": "application/wasm",
  });
  response.write(engine.subarray(0, engine.length >> 1));
  await visit.page.waitForFunction(() => Math.abs(document.querySelector("progress").position - 0.5) < 0.01);
  response.end(engine.subarray(engine.length >> 1));
  await visit.done("app.wasm");
  await visit.drop({ "next.wasm": PUZZLES });
  await visit.done("next.wasm");
  assert.equal(visit.requests.filter((request) => request.endsWith("engine.wasm")).length, 1);
});

browserTest(
  "an engine that does not load is not blamed on the module, and can be tried again",
  async (visit) => {
    const missing = (_, response) => response.writeHead(503, { "content-type": "text/javascript" }).end();
    for (const [path, route] of [
      ["/api/engine.wasm", missing],
      ["/api/engine.wasm", (send) => send("<!doctype html>")],
      ["/api/engine.wasm", (_, response) => response.destroy()],
      ["/page/worker.js", missing],
    ]) {
      visit.routes[path] = route;
      await visit.open();
      await visit.drop({ "app.wasm": PUZZLES });
      assert.match(
        await visit.error(),
        /^This page's engine could not be loaded, which is no fault of your module/,
      );
      delete visit.routes[path];
      await visit.page.click("#way-out");
      await visit.done("app.wasm");
    }
  },
);

browserTest("a file that has changed on disk is said to have", async (visit) => {
  await visit.open();
  const path = join(await visit.choose({ "app.wasm": PUZZLES }), "app.wasm");
  await visit.done("app.wasm");
  writeFileSync(path, DEBUG_BUILD);
  utimesSync(path, 1e9, 1e9);
  await visit.page.select("#effort", "fast");
  assert.match(await visit.error(), /^app.wasm has changed or gone since it was chosen.* Choose it again.$/);
});

browserTest("a dropped folder is called a folder, and leaves the result", async (visit) => {
  const { page } = visit;
  await visit.open();
  await visit.drop({ "app.wasm": PUZZLES });
  await visit.done("app.wasm");
  if (visit.browser === "chromium") {
    const data = {
      items: [],
      files: [join(project({ "dist/app.wasm": PUZZLES }), "dist")],
      dragOperationsMask: 1,
    };
    const session = await page.createCDPSession();
    for (const type of ["dragEnter", "dragOver", "drop"])
      await session.send("Input.dispatchDragEvent", { type, x: 50, y: 50, data });
  } else {
    // Firefox cannot be told to drag from outside, so it gets the entry that such a drag would have.
    await page.evaluate(() => {
      DataTransferItem.prototype.webkitGetAsEntry = () => ({ name: "dist", isDirectory: true });
    });
    await visit.drop({ dist: "" });
  }
  assert.match(await visit.error(), /^dist is a folder\./);
  assert.ok(await visit.isShown("#downloads a"));
});

browserTest("the efforts are explained, and measured alike", async (visit) => {
  await visit.open();
  assert.match(await visit.text("#about-effort"), /Effort is how long it searches.*Fast.*Default.*best/s);
  await visit.drop({ "app.wasm": PUZZLES });
  const befores = new Set();
  for (const effort of ["fast", "best", "default"]) {
    await visit.page.select("#effort", effort);
    await visit.done("app.wasm");
    befores.add((await visit.texts(".cards span")).map((text) => text.split("→")[0]).join());
  }
  assert.equal(befores.size, 1);
  assert.match([...befores][0], /Download, at -q 11/);
});

browserTest("a debug build leads with its code", async (visit) => {
  await visit.open();
  await visit.page.click("#strip");
  await visit.drop({ "app.wasm": DEBUG_BUILD });
  const status = await visit.done("app.wasm");
  const report = execFileSync(BINARY, ["-", "--strip-debug", "--quiet", "--json", "-"], {
    input: DEBUG_BUILD,
  });
  const [before, after] = Object.values(JSON.parse(report).inputs[0].code_bytes).map((it) =>
    it.toLocaleString("en"),
  );
  assert.equal(status, `Done: the code of app.wasm went from ${before} to ${after} bytes.`);
  assert.match(await visit.text(".cards div"), new RegExp(`^CodeFunction bodies-.*%${before} → ${after}$`));
  assert.match(await visit.text(".outside"), /outside the code/);
  await visit.drop({ "plain.wasm": native(PUZZLES, "--strip-debug", "--fast") });
  await visit.done("plain.wasm");
  assert.deepEqual(await visit.texts(".outside"), []);
});

browserTest("a wrong file gets a plain message, and names stay text", async (visit) => {
  const markup = "<img src=x onerror=alert(1)>";
  await visit.open();
  await visit.drop({ [markup]: fixture("refused/html.wasm") });
  const cause = "not WebAssembly but an HTML or XML page; a download may have failed (at offset 0x0)";
  assert.equal(await visit.error(), `${markup}: ${cause}.`);

  const name = `</script></main>${markup}`;
  await visit.drop({
    [markup]: native(`(module (func (export "${name}") (param i32) (result i32) (local.get 0)))`),
  });
  await visit.done("<img.*>");
  assert.ok((await visit.text("function-list tbody")).includes(name));
  assert.deepEqual(await visit.texts("img"), []);
});
