// Builds an app with each framework's own command, set up as docs/bundlers.md says, with the plugin and without.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { assertSameButForModules } from "./comparison.js";
import {
  APP,
  BINARY,
  browse,
  filesIn,
  integrityOf,
  large,
  named,
  native,
  project,
  PROJECTS,
  ROOT,
  small,
  textOf,
} from "./support.js";

const MODULES = {
  "own.wasm": large("own"),
  "library.js": `export default "${small("embedded").toString("base64")}";`,
};

/** Runs the modules at `urls` and the library's, and shows what they compute and how large they are. */
const RUN = `import library from "./library.js";
  export async function run(...urls) {
    const fetched = urls.map(async (url) => (await fetch(url)).arrayBuffer());
    const all = [...(await Promise.all(fetched)), Uint8Array.from(atob(library), (digit) => digit.charCodeAt())];
    const results = all.map(async (bytes) => [(await WebAssembly.instantiate(bytes)).instance.exports.count_primes(100), bytes.byteLength]);
    window.results = await Promise.all(results);
  }`;

const WITH_VITE = `import url from "./own.wasm?url"; import { run } from "./run.js";
  export const start = () => run(url, "/served.wasm");`;

/** `OURS` stands for the list of our plugins. */
const importing = (name, text) =>
  `import regcompact from "wasm-regcompact/${name}";\n` +
  text.replace("OURS", "(process.env.PLAIN ? [] : [regcompact({ strict: true })])");

const FRAMEWORKS = {
  Astro: {
    command: ["astro/astro.js", "build"],
    output: "dist",
    files: {
      "astro.config.js": importing(
        "vite",
        "export default { vite: { plugins: OURS, build: { minify: false } } };",
      ),
      "src/pages/index.astro": '<p>page</p><script>import { start } from "../../start.js"; start();</script>',
    },
  },
  SvelteKit: {
    command: ["vite/bin/vite.js", "build"],
    output: "build",
    publicFolder: "static",
    files: {
      "vite.config.js": importing(
        "vite",
        'import { sveltekit } from "@sveltejs/kit/vite"; export default { plugins: [sveltekit(), ...OURS] };',
      ),
      "svelte.config.js": `import adapter from "@sveltejs/adapter-static";
        export default { kit: { adapter: adapter(), version: { name: "1" } } };`,
      "src/app.html": "<head>%sveltekit.head%</head><body><div>%sveltekit.body%</div></body>",
      "src/routes/+layout.js": "export const prerender = true;",
      "src/routes/+page.svelte":
        '<script>import { onMount } from "svelte"; import { start } from "../../start.js"; onMount(() => void start());</script>',
    },
  },
  "React Router": {
    command: ["@react-router/dev/bin.js", "build"],
    output: "build/client",
    files: {
      "package.json": JSON.stringify({
        type: "module",
        dependencies: { "@react-router/node": "*", isbot: "*" },
      }),
      "vite.config.js": importing(
        "vite",
        `import { reactRouter } from "@react-router/dev/vite";
        export default { esbuild: { jsx: "automatic" }, plugins: [reactRouter(), ...OURS] };`,
      ),
      "react-router.config.js": "export default { ssr: false };",
      "app/routes.js": "export default [];",
      "app/root.jsx": `import { useEffect } from "react"; import { Scripts } from "react-router"; import { start } from "../start.js";
        export const Layout = ({ children }) => <html><head /><body>{children}<Scripts /></body></html>;
        export const HydrateFallback = () => null;
        export default function Root() { useEffect(() => void start(), []); return null; }`,
    },
  },
  Rsbuild: {
    command: [join(ROOT, "npm/node_modules/@rsbuild/core/bin/rsbuild.js"), "build"],
    output: "dist",
    publicFolder: "assets",
    files: {
      "rsbuild.config.js": importing(
        "rsbuild",
        'export default { server: { publicDir: { name: "assets" } }, plugins: OURS };',
      ),
      "src/index.js": `import { run } from "../run.js"; run(new URL("../own.wasm", import.meta.url), "/served.wasm");`,
    },
  },
};

/** A project from which the frameworks and the installed package both resolve. */
function app(context, files) {
  const root = project(
    { "package.json": '{ "type": "module" }', ...MODULES, "run.js": RUN, ...files },
    PROJECTS,
  );
  context.after(() => rmSync(root, { recursive: true }));
  cpSync(join(APP, "node_modules"), join(root, "node_modules"), { recursive: true });
  return root;
}

function build(root, [program, ...args], output, env = {}) {
  const path = program.startsWith(ROOT) ? program : join(PROJECTS, "node_modules", program);
  const options = { cwd: root, encoding: "utf8", env: { ...process.env, NO_COLOR: "1", ...env } };
  const { status, stdout, stderr } = spawnSync(process.execPath, [path, ...args], options);
  assert.equal(status, 0, stdout + stderr);
  return { files: filesIn(join(root, output)), printed: stdout + stderr };
}

async function assertRuns(context, folder, modules) {
  const browser = await browse(context, folder);
  if (!browser) return;
  const results = await (await browser.page.waitForFunction("window.results")).jsonValue();
  assert.deepEqual(
    results,
    modules.map((wasm) => [25, wasm.length]),
  );
}

for (const [name, { command, output, publicFolder = "public", files }] of Object.entries(FRAMEWORKS)) {
  test(name, async (context) => {
    const root = app(context, {
      "start.js": WITH_VITE,
      [`${publicFolder}/served.wasm`]: large("public"),
      ...files,
    });
    const plain = build(root, command, output, { PLAIN: "1" });
    const ours = build(root, command, output);
    assertSameButForModules(plain.files, ours.files, { isMinified: true });
    assert.match(ours.printed, /wasm-regcompact: \d modules?/);
    assert.doesNotMatch(ours.printed, /left as/);
    const modules = [large("own"), large("public"), small("embedded")];
    await assertRuns(
      context,
      join(root, output),
      modules.map((wasm) => native(wasm)),
    );
  });
}

const NEXT = {
  "next.config.js": `import regcompact from "wasm-regcompact/next";
    const config = { output: "export", generateBuildId: () => "id", turbopack: { root: ${JSON.stringify(PROJECTS)} } };
    export default process.env.PLAIN ? config : regcompact({ exclude: /excluded/ })(async () => config);`,
  "public/served.wasm": large("public"),
  "excluded.wasm": large("excluded"),
  "pinned.wasm": large("pinned"),
  "app/layout.js":
    "export default function Layout({ children }) { return <html><body>{children}</body></html>; }",
  "app/page.js": `"use client"; import { useEffect } from "react"; import { run } from "../run.js";
    export default function Page() {
      useEffect(() => void run(new URL("../own.wasm", import.meta.url), new URL("../excluded.wasm", import.meta.url),
        new Request(new URL("../pinned.wasm", import.meta.url), { integrity: "${integrityOf(large("pinned"))}" })), []);
      return null;
    }`,
};

for (const bundler of ["--turbopack", "--webpack"]) {
  test(`Next.js with ${bundler}`, async (context) => {
    const root = app(context, NEXT);
    // The second build takes what the loader made from the bundler's cache.
    for (const cache of ["cold", "warm"]) {
      const { printed } = build(root, ["next/dist/bin/next", "build", bundler], "out");
      assert.match(printed, /wasm-regcompact: 2 modules/, cache);
      assert.match(printed, /public\/served\.wasm is left as it is: Next\.js serves the public folder/);
      assert.match(printed, /pinned\.wasm is left as it is: the build has an integrity hash/);
    }
    const modules = [native(large("own")), large("excluded"), large("pinned"), native(small("embedded"))];
    await assertRuns(context, join(root, "out"), modules);
  });
}

test("Next.js compacts a module once for the client and the server, and keeps no cache if told so", (context) => {
  const config = NEXT["next.config.js"].replace(
    "exclude: /excluded/",
    "exclude: /excluded|pinned/, cache: false",
  );
  const root = app(context, { ...NEXT, "next.config.js": config });
  const command = join(root, relative(APP, BINARY));
  writeFileSync(command, `#!/bin/sh\necho >> "${root}/runs"; exec "${BINARY}" "$@"\n`);
  const { printed } = build(root, ["next/dist/bin/next", "build"], "out");
  assert.match(printed, /wasm-regcompact: 2 modules, /);
  assert.equal(readFileSync(join(root, "runs"), "utf8"), "\n\n");
  assert.deepEqual(named(filesIn(root), /\.cache.wasm-regcompact|wasm-regcompact.build.[\da-f]{64}/), []);
});

test("Next.js with Turbopack has the same files, and compacts an imported module", (context) => {
  const page = `"use client"; import { count_primes } from "../own.wasm"; export default () => count_primes(100);`;
  const root = app(context, { ...NEXT, "app/page.js": page, "public/served.wasm": "" });
  rmSync(join(root, "public"), { recursive: true });
  const command = ["next/dist/bin/next", "build"];
  const [plain, ours] = [build(root, command, "out", { PLAIN: "1" }), build(root, command, "out")];
  assertSameButForModules(plain.files, ours.files, { isMinified: true });
  assert.match(textOf(ours.files, /^index\.html$/), />25</);
  assert.equal(named(ours.files, /\.wasm$/).length, 1);
});
