// Installs the tarballs with each package manager, and builds with and without the native command.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { APP, BINARY, native, project, PROJECTS, PUZZLES, ROOT } from "./support.js";

const PACKAGES = process.env.WASM_REGCOMPACT_PACKAGES;
const TARBALLS = readdirSync(PACKAGES)
  .filter((name) => name.endsWith(".tgz"))
  .map((name) => join(PACKAGES, name));
const NATIVE = `@wasm-regcompact/${basename(dirname(BINARY))}`;

/** It needs no bundler installed: it has Rollup's hooks compact the module of a script. */
const BUILD = `(async () => {
  const { rollup } = require(${JSON.stringify(join(ROOT, "npm/node_modules/rollup"))});
  const wasm = require("node:fs").readFileSync("in.wasm");
  for (const plugin of [require("wasm-regcompact/rollup"), (await import("wasm-regcompact/rollup")).default]) {
    const source = { name: "source", resolveId: (id) => id, load: () => \`export default "\${wasm.toString("base64")}"\` };
    const bundle = await rollup({ input: "main", plugins: [source, plugin({ cache: false })], logLevel: "silent" });
    console.log((await bundle.generate({})).output[0].code.match(/AGFzbQ[^"]*/)[0]);
  }
  console.log(Buffer.from((await require("wasm-regcompact").compact(wasm)).wasm).toString("base64"));
})();`;

/** Outside the folder where the tarballs are installed already. */
function emptyProject(context) {
  const parent = mkdtempSync(join(tmpdir(), "wasm-regcompact-manager-"));
  context.after(() => rmSync(parent, { recursive: true }));
  const cwd = project(
    { "package.json": '{ "private": true }', "in.wasm": PUZZLES, "build.cjs": BUILD },
    parent,
  );
  const registry = execFileSync("npm", ["config", "get", "registry"], { encoding: "utf8" }).trim();
  const env = {
    ...process.env,
    npm_config_store_dir: join(parent, "store"),
    npm_config_update_notifier: "false",
    YARN_GLOBAL_FOLDER: join(parent, "yarn"),
    YARN_NPM_REGISTRY_SERVER: registry,
    YARN_UNSAFE_HTTP_WHITELIST: new URL(registry).hostname,
    YARN_ENABLE_IMMUTABLE_INSTALLS: "false",
  };
  return {
    cwd,
    run: (program, ...args) => execFileSync(program, args, { cwd, env, encoding: "utf8", stdio: "pipe" }),
  };
}

const assertBuilt = (printed) => assert.equal(printed, `${native(PUZZLES).toString("base64")}\n`.repeat(3));

const tool = (path) => [process.execPath, join(PROJECTS, "node_modules", path)];
const MANAGERS = {
  npm: {
    program: ["npm"],
    add: ["install", "--no-audit"],
    again: ["ci", "--no-audit"],
    exec: ["exec", "--no", "--"],
  },
  pnpm: {
    program: tool("pnpm/bin/pnpm.cjs"),
    add: ["add"],
    again: ["install", "--frozen-lockfile"],
    exec: ["exec"],
  },
  "Yarn, with Plug'n'Play": {
    program: tool("@yarnpkg/cli-dist/bin/yarn.js"),
    add: ["add"],
    again: ["install", "--immutable"],
    exec: [],
  },
};

for (const [name, { program, add, again, exec }] of Object.entries(MANAGERS)) {
  test(`${name} installs the tarballs, and again from its lock file`, (context) => {
    const { cwd, run } = emptyProject(context);
    run(...program, ...add, "-D", ...TARBALLS);
    rmSync(join(cwd, "node_modules"), { recursive: true, force: true });
    run(...program, ...again);
    run(...program, ...exec, "wasm-regcompact", "in.wasm", "-o", "out.wasm");
    assert.deepEqual(readFileSync(join(cwd, "out.wasm")), native(PUZZLES));
    assertBuilt(run(...program, ...exec, "node", "build.cjs"));
  });
}

test("a plugin and the API use the native command, and their own engine if that fails or is missing", (context) => {
  const { cwd, run } = emptyProject(context);
  cpSync(join(APP, "node_modules"), join(cwd, "node_modules"), { recursive: true });
  const command = join(cwd, "node_modules", NATIVE, "wasm-regcompact");
  const buildWith = (script) => {
    writeFileSync(command, `#!/bin/sh\n${script}\n`);
    assertBuilt(run(process.execPath, "build.cjs"));
  };
  buildWith(`"${BINARY}" "$@" && echo >> answered`);
  assert.equal(readFileSync(join(cwd, "answered"), "utf8"), "\n\n\n");
  buildWith("exit 1");
  rmSync(dirname(command), { recursive: true });
  assertBuilt(run(process.execPath, "build.cjs"));
});
