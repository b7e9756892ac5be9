// Gives each file that Node can import a twin that it can require. Yarn's Plug'n'Play and some bundlers cannot
// require an ES module.

import { transformSync } from "esbuild";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

const DIST = resolve(import.meta.dirname, "..");

const withTwins = (text: string) => text.replace(/((?:from |import\()"\.[^"]*)\.js"/g, '$1.cjs"');

const filesIn = (folder: string, end: string) =>
  readdirSync(join(DIST, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(end))
    .map((name) => join(DIST, folder, name));

/** `require` returns a plugin itself, and `require(...).default` does too. */
const EXPORT_PLUGIN = "module.exports = Object.assign(module.exports.default, module.exports);";

const typesOfPlugin = (name: string) => `\
import type * as esm from "./${name}" with { "resolution-mode": "import" };
declare const plugin: typeof esm.default & { default: typeof esm.default };
declare namespace plugin {
  type PluginOptions = esm.PluginOptions;
}
export = plugin;
`;

for (const path of [join(DIST, "platform.js"), ...filesIn("api", ".js"), ...filesIn("plugins", ".js")]) {
  const isPlugin = dirname(path) === join(DIST, "plugins");
  const { code } = transformSync(withTwins(readFileSync(path, "utf8")), {
    format: "cjs",
    platform: "node",
    define: { "import.meta.url": "ownUrl" },
    banner: '"use strict";\nconst ownUrl = require("node:url").pathToFileURL(__filename).href;',
    footer: isPlugin ? EXPORT_PLUGIN : "",
  });
  writeFileSync(path.replace(/js$/, "cjs"), code);
  if (isPlugin) writeFileSync(path.replace(/js$/, "d.cts"), typesOfPlugin(basename(path)));
}
for (const path of filesIn("api", ".d.ts"))
  writeFileSync(path.replace(/ts$/, "cts"), withTwins(readFileSync(path, "utf8")));
