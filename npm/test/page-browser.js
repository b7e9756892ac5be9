// Runs each test of the page and of the HTML report in Chromium and in Firefox.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, extname, join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import puppeteer from "puppeteer-core";
import { APP, project, ROOT } from "./support.js";

export const SITE = join(ROOT, "npm/dist");
export const PHONE = { width: 360, height: 700 };
const TIMEOUT = 120_000;
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
const downloads = mkdtempSync(join(APP, "downloads-"));

// Neither browser can look up a host.
const BROWSERS = {
  chromium: {
    commands: ["chromium", "chromium-browser", "google-chrome"],
    // Its sandbox refuses to start as root.
    args: [
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ...(process.getuid() ? [] : ["--no-sandbox"]),
    ],
    downloadBehavior: { policy: "allow", downloadPath: downloads },
  },
  firefox: {
    commands: ["firefox-esr", "firefox"],
    browser: "firefox",
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "browser.download.folderList": 2,
      "browser.download.dir": downloads,
      "browser.download.alwaysOpenPanel": false,
    },
  },
};

const launched = {};
after(() => Promise.all(Object.values(launched).map(async (browser) => (await browser).close())));

function launch(name) {
  const { commands, ...options } = BROWSERS[name];
  const paths = commands.flatMap((it) => process.env.PATH.split(delimiter).map((folder) => join(folder, it)));
  const executablePath = process.env[name.toUpperCase()] ?? paths.find(existsSync);
  assert.ok(executablePath, `there is no ${name}: run scripts/install-system, or set $${name.toUpperCase()}`);
  return (launched[name] ??= puppeteer.launch({ ...options, executablePath, timeout: TIMEOUT }));
}

/** Serves the built page. A function in `routes` answers for its path, and gets the usual answer to give or not. */
async function serve(context, routes, requests) {
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url}`);
    const path = join(SITE, request.url === "/" ? "index.html" : request.url);
    const send = (body = existsSync(path) ? readFileSync(path) : undefined) => {
      response.setHeader("content-type", TYPES[extname(path)] ?? "application/octet-stream");
      response.statusCode = body ? 200 : 404;
      response.end(body);
    };
    (routes[request.url] ?? (() => send()))(send, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

class Visit {
  routes = {};
  requests = [];
  problems = [];

  constructor(browser, page) {
    Object.assign(this, { browser, page });
    page.setDefaultTimeout(TIMEOUT);
    page.on("pageerror", (error) => this.problems.push(error.message));
  }

  open = (path = "") => this.page.goto(this.origin + path);
  text = (selector) => this.page.$eval(selector, (element) => element.textContent);
  texts = (selector) => this.page.$$eval(selector, (all) => all.map((element) => element.textContent));
  isShown = (selector) => this.page.$eval(selector, (element) => element.checkVisibility());

  /** Waits until the text of an element matches, and returns it. */
  async until(selector, pattern) {
    const find = (selector, source) => document.querySelector(selector)?.textContent.match(source)?.input;
    return (await this.page.waitForFunction(find, { polling: 20 }, selector, pattern.source)).jsonValue();
  }

  done = (name) => this.until("#status", new RegExp(`^Done: the code of ${name} `));
  error = () => this.until("#error", /./);

  /** Writes files, and chooses them with the picker. Returns their folder. */
  async choose(files) {
    const folder = project(files);
    await (await this.page.$("#file")).uploadFile(...Object.keys(files).map((name) => join(folder, name)));
    return folder;
  }

  drop(files) {
    const contents = Object.entries(files).map(([name, bytes]) => [name, [...Buffer.from(bytes)]]);
    return this.page.evaluate((contents) => {
      const dataTransfer = new DataTransfer();
      for (const [name, bytes] of contents) dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }, contents);
  }

  /** The bytes that the browser saves when `press` has pressed a link, which by default is a click. */
  async download(name, press = () => this.page.click(`a[download="${name}"]`)) {
    const path = join(downloads, name);
    rmSync(path, { force: true });
    await press();
    // Firefox makes an empty file first.
    for (
      const end = Date.now() + TIMEOUT;
      !existsSync(path) || readFileSync(path).length === 0;
      await sleep(20)
    ) {
      assert.ok(Date.now() < end, `${name} was not saved`);
    }
    return readFileSync(path);
  }

  /** The texts of the visible elements that reach beyond the screen, or are cut off. */
  offScreen = (selector) =>
    this.page.$$eval(selector, (all) =>
      all
        .filter((it) => it.checkVisibility())
        .filter((it) => it.getBoundingClientRect().right > innerWidth || it.scrollWidth > it.clientWidth + 1)
        .map((it) => `${it.tagName}: ${it.textContent.slice(0, 40)}`),
    );
}

export function browserTest(title, body) {
  for (const name of Object.keys(BROWSERS)) {
    test(`${name}: ${title}`, async (context) => {
      const visit = new Visit(name, await (await launch(name)).newPage());
      context.after(() => visit.page.close());
      visit.origin = await serve(context, visit.routes, visit.requests);
      await body(visit, context);
      assert.deepEqual(visit.problems, []);
    });
  }
}
