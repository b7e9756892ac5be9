import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { APP, BINARY, native, PACKAGE, project, PUZZLES, ROOT } from "./support.js";

const COMMAND = join(APP, "node_modules/.bin/wasm-regcompact");
const PACKAGES = process.env.WASM_REGCOMPACT_PACKAGES;
const manifest = JSON.parse(readFileSync(join(PACKAGE, "package.json")));

const compactWith = (command) => execFileSync(command, ["-", "-o", "-", "--quiet"], { input: PUZZLES });

test("npx runs the command, with its pipes and exit codes", () => {
  const npx = (...args) =>
    spawnSync("npx", ["--no-install", "--", "wasm-regcompact", ...args], { cwd: APP, input: PUZZLES });
  assert.deepEqual(npx("-", "-o", "-").stdout, native(PUZZLES));
  assert.equal(npx("--no-such-flag").status, 2);
  const missing = npx("absent.wasm", "--stats");
  assert.deepEqual([missing.status, /absent\.wasm/.test(missing.stderr)], [1, true]);
});

test("a descriptor that an argument names reaches the command", () => {
  const cwd = project({ "in.wasm": PUZZLES });
  execFileSync("bash", ["-c", '"$0" <(cat in.wasm) --quiet -o /dev/fd/3 3>out.wasm', COMMAND], { cwd });
  assert.deepEqual(readFileSync(join(cwd, "out.wasm")), native(PUZZLES));
});

test("a signal ends the command, and then the launcher in the same way", async () => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    const cwd = project({});
    execFileSync("mkfifo", ["in.wasm"], { cwd });
    const launcher = spawn(COMMAND, ["in.wasm", "-o", "out.wasm"], { cwd });
    // This returns once the command has opened the pipe, where it then waits.
    const pipe = await open(join(cwd, "in.wasm"), "w");
    launcher.kill(signal);
    // "close" also waits for the command, which holds the same streams.
    assert.deepEqual(await once(launcher, "close"), [null, signal]);
    await pipe.close();
    assert.deepEqual(readdirSync(cwd), ["in.wasm"]);
  }
});

test("a platform with no binary is told what works", (context) => {
  const told = (...args) => {
    const { status, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
    assert.equal(status, 1);
    assert.match(stderr, /JavaScript API[^]*cargo install/);
    return stderr;
  };
  const preload = 'data:text/javascript,Object.defineProperty(process, "arch", { value: "s390x" })';
  assert.match(told("--import", preload, COMMAND), /no native command for \w+-s390x.*only for \w+-/);

  // Outside the folder that has the native package.
  const alone = mkdtempSync(join(tmpdir(), "wasm-regcompact-alone-"));
  context.after(() => rmSync(alone, { recursive: true }));
  cpSync(PACKAGE, alone, { recursive: true });
  assert.match(told(join(alone, "dist/command.js")), /is not installed.*--omit=optional/);
});

test("one version serves all, and nothing runs at installation", () => {
  assert.equal(
    execFileSync(BINARY, ["--version"], { encoding: "utf8" }),
    `wasm-regcompact ${manifest.version}\n`,
  );
  const natives = Object.entries(manifest.peerDependencies).filter(([name]) => name.startsWith("@wasm-reg"));
  assert.deepEqual(natives, [[`@wasm-regcompact/${basename(dirname(BINARY))}`, manifest.version]]);
  assert.equal(manifest.optionalDependencies, undefined);
  assert.ok(
    readdirSync(PACKAGES).some((name) => name.startsWith(`wasm_regcompact-${manifest.version}-py3-none-`)),
  );
  assert.equal(manifest.scripts, undefined);
});

test("the archive holds the same binary", () => {
  const archive = readdirSync(PACKAGES).find((name) => name.endsWith(".tar.gz"));
  const cwd = project({});
  execFileSync("tar", ["-xzf", join(PACKAGES, archive)], { cwd });
  assert.ok(readFileSync(join(cwd, "wasm-regcompact")).equals(readFileSync(BINARY)));
  assert.deepEqual(compactWith(join(cwd, "wasm-regcompact")), native(PUZZLES));
});

function pipInstall(args, env = {}) {
  const venv = join(project({}), "venv");
  execFileSync("python3", ["-m", "venv", venv]);
  execFileSync(join(venv, "bin/pip"), ["install", "--quiet", "--disable-pip-version-check", ...args], {
    env: { ...process.env, ...env },
  });
  return join(venv, "bin/wasm-regcompact");
}

test("the wheel installs the command", () => {
  const command = pipInstall(["--no-index", "--find-links", PACKAGES, "wasm-regcompact"]);
  assert.deepEqual(compactWith(command), native(PUZZLES));
});

test("pip installs from a git URL", () => {
  // A repository of the working tree, so that this works in an unpacked archive too.
  const cwd = project({});
  for (const name of readdirSync(ROOT).filter((name) => !/^(\.git|npm|target)$/.test(name))) {
    cpSync(join(ROOT, name), join(cwd, name), {
      recursive: true,
      filter: (path) => !existsSync(join(path, "CACHEDIR.TAG")),
    });
  }
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd });
  git("init", "--quiet");
  git("add", "--all");
  git("commit", "--quiet", "--message", "test");
  // Any build will do, so take the quickest, with the dependencies that tests/it/install.rs builds.
  const command = pipInstall([`git+file://${cwd}`], {
    MATURIN_PEP517_ARGS: `--profile dev --no-default-features --features cli --config 'profile.dev.package."*".opt-level=0'`,
    CARGO_TARGET_DIR: join(PACKAGES, "../tmp/install"),
  });
  assert.deepEqual(compactWith(command), native(PUZZLES));
});
