// The allocator's JSON Schemas against its reader: each part of a sample is changed in turn, and both judge it.

import Ajv from "ajv/dist/2020.js";
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, ROOT } from "./support.js";

const alloc = (input, ...flags) =>
  JSON.parse(spawnSync(BINARY, ["alloc", ...flags], { input, maxBuffer: Infinity }).stdout);
const schema = (document) => new Ajv({ strictTypes: false }).compile(alloc("", "--schema", document));
const [isInput, isOutput] = [schema("input"), schema("output")];

/** Replacements, as JSON text. */
const ANYTHING = [
  ...["null", "true", "[]", "{}", '["r"]', '["r", 4]', '"1"'],
  ...["0", "1.0", "10.0", "1e1", "10.5", "-1", "-0.0", "4294967295", "4294967296"],
  ...["", "any", "gpr-64", "a.b", "é".repeat(1024), "😀".repeat(1024), "n".repeat(1025)].map((name) =>
    JSON.stringify(name),
  ),
];
const LONGEST_LISTS = { classes: 64, types: 256, operands: 4096, copy: 4096, parameters: 4096, phis: 4096 };

/** The names of the fields that any object of the schema has. */
function fieldNames(part) {
  if (typeof part !== "object") return [];
  return [...Object.keys(part.properties ?? {}), ...Object.values(part).flatMap(fieldNames)];
}

/** Each text that differs from that of `value` in one part. An object of a shape that was seen is only entered. */
function* variants(value, key, fields, seen) {
  const text = JSON.stringify;
  const isObject = typeof value === "object";
  const shape = `${key} ${isObject && !Array.isArray(value) ? Object.keys(value) : typeof value}`;
  const isNew = seen.size < seen.add(shape).size;
  if (isNew) yield* ANYTHING;
  if (!isObject) return;
  if (isNew && key in LONGEST_LISTS) yield text(Array(LONGEST_LISTS[key] + 1).fill(value[0]));
  if (isNew && !Array.isArray(value)) {
    yield text(Object.values(value));
    for (const field of fields) {
      const given = field in value ? [undefined] : [null, [], "r"];
      yield* given.map((it) => text({ ...value, [field]: it }));
    }
  }
  for (const [name, part] of Object.entries(value)) {
    const [before, after] = text(Object.assign(structuredClone(value), { [name]: "HERE" })).split('"HERE"');
    const inner = Array.isArray(value) ? `${key}[]` : name;
    for (const variant of variants(part, inner, fields, seen)) yield before + variant + after;
  }
}

/** A schema cannot say that a name must be declared, or that two fields must fit each other. */
const isAboutShape = ({ kind, message }) =>
  ["syntax", "version", "limit", "no_blocks"].includes(kind) ||
  (kind === "invalid" && !/has \d+ registers, but names/.test(message));

test("the schemas and the allocator's reader agree", () => {
  const sample = JSON.parse(readFileSync(join(ROOT, "crates/regalloc/fixtures/json/every-field.json")));
  const { machine, functions } = sample;
  machine.classes.push({ name: "s", registers: ["sp"] });
  functions[0].values.push({ name: "p", type: "r" });
  machine.reserved = ["sp"];
  functions[0].blocks[2].instructions.push({ op: "call", operands: [{ text: "f" }], clobbers: ["r0"] });
  functions[1].blocks[0].instructions = [{ op: "li", operands: [{ out: "a", at: "r" }] }];
  Object.assign(functions[1].blocks[0], { weight: 2, successors: [{ block: "next", arguments: ["a"] }] });

  assert.doesNotMatch(JSON.stringify(alloc(JSON.stringify(sample), "-", "--format", "json")), /"error"/);

  const fields = new Set([...fieldNames(isInput.schema), "unknown"]);
  const counts = { allocated: 0, refused: 0 };
  for (const text of [JSON.stringify(sample), ...variants(sample, "", fields, new Set())]) {
    const output = alloc(text, "-", "--format", "json");
    assert.ok(isOutput(output), `${text} gives ${JSON.stringify([output, isOutput.errors])}`);
    const errors = [output, ...(output.functions ?? [])].flatMap(({ error }) => error ?? []);
    if (isInput(JSON.parse(text))) {
      assert.deepEqual(errors.filter(isAboutShape), [], `only the schema accepts ${text}`);
      counts.allocated += errors.length === 0;
    } else {
      assert.notDeepEqual(errors, [], `only the reader accepts ${text}`);
      counts.refused += 1;
    }
  }
  assert.ok(counts.allocated > 100 && counts.refused > 1000, JSON.stringify(counts));
});
