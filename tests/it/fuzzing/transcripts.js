// Reads a JSON list of modules as lists of bytes. Calls their exports, and prints what each call did.
const { createHash } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { runInNewContext } = require("node:vm");

// Strings convert to i32, i64 and floats alike, so signatures need not be known.
const ARGUMENTS = ["0", "1", "2", "-1", "7", "12345", "3", "-2147483648", "64"];

/** @type {(call: () => unknown) => string} */
function outcome(call) {
  try {
    return String(runInNewContext("call()", { call }, { timeout: 10_000 }));
  } catch (error) {
    return error instanceof WebAssembly.Exception ? "exception" : `trap ${error.message}`;
  }
}

/** @type {(exports: WebAssembly.Exports, hostCalls: string[]) => string} */
function state(exports, hostCalls) {
  const digest = createHash("sha1").update(hostCalls.join());
  for (const item of Object.values(exports)) {
    if (item instanceof WebAssembly.Memory) digest.update(new Uint8Array(item.buffer));
    if (item instanceof WebAssembly.Global) digest.update(`${item.value},`);
  }
  return digest.digest("hex");
}

/** @type {(bytes: number[]) => string[]} */
function transcript(bytes) {
  const module = new WebAssembly.Module(new Uint8Array(bytes));
  /** @type {string[]} */
  const hostCalls = [];
  const imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    (imports[from] ??= {})[name] = (...values) => String(hostCalls.push(`${name}(${values})`) % 5);
  }
  const lines = [];
  for (const { name, kind } of WebAssembly.Module.exports(module)) {
    if (kind !== "function") continue;
    const { exports } = new WebAssembly.Instance(module, imports);
    for (let round = 0; round < ARGUMENTS.length; round++) {
      const argument = (_, position) => ARGUMENTS[(round * (position + 1)) % ARGUMENTS.length];
      const values = Array.from({ length: exports[name].length }, argument);
      lines.push(`${name}(${values}) = ${outcome(() => exports[name](...values))}; ${state(exports, hostCalls)}`);
    }
  }
  return lines;
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(transcript)));
