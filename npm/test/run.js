// Installs the packages in $WASM_REGCOMPACT_PACKAGES outside the checkout, and runs the tests on them.
// Arguments name the test files to run.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const endingIn = (folder, end) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(end))
    .map((name) => resolve(folder, name));

const packages = resolve(process.env.WASM_REGCOMPACT_PACKAGES ?? "target/test-packages");
const app = realpathSync(mkdtempSync(join(tmpdir(), "wasm-regcompact-app-")));
try {
  execFileSync("bash", [resolve(import.meta.dirname, "../../scripts/install-npm"), "npm/test/projects"], {
    stdio: "inherit",
  });
  writeFileSync(join(app, "package.json"), JSON.stringify({ private: true, type: "module" }));
  writeFileSync(join(app, "import.js"), "export default (name) => import(name);");
  const flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"];
  execFileSync("npm", ["install", ...flags, ...endingIn(packages, ".tgz")], { cwd: app, stdio: "inherit" });
  const files = process.argv.length > 2 ? process.argv.slice(2) : endingIn(import.meta.dirname, ".test.js");
  const quiet = { NEXT_TELEMETRY_DISABLED: "1", ASTRO_TELEMETRY_DISABLED: "1", YARN_ENABLE_TELEMETRY: "0" };
  const env = { ...process.env, ...quiet, WASM_REGCOMPACT_APP: app, WASM_REGCOMPACT_PACKAGES: packages };
  process.exitCode =
    spawnSync(process.execPath, ["--test", "--test-reporter=spec", ...files], { env, stdio: "inherit" })
      .status ?? 1;
} finally {
  rmSync(app, { recursive: true });
}
