// Checks what a caller without types passes, so that a misspelt option is never ignored.

import { checkSize } from "./engine.js";
import { type LibraryOptions, OPTION_TYPES } from "./library.js";
import type { Bytes, Options } from "./types.js";

export interface Rule {
  /** What is accepted, in words. */
  expected: string;
  accepts: (value: unknown) => boolean;
}

export type Rules<T> = Record<keyof T, Rule>;

export const ofType = (type: string): Rule => ({
  expected: `a ${type}`,
  accepts: (value) => typeof value === type,
});

const oneOf = (...words: string[]): Rule => ({
  expected: `one of ${words.map((word) => `"${word}"`).join(", ")}`,
  accepts: (value) => words.some((word) => word === value),
});

// `instanceof` fails for a buffer of another realm, as in Jest.
const isBytes = (value: unknown): value is Bytes =>
  ArrayBuffer.isView(value) || Object.prototype.toString.call(value) === "[object ArrayBuffer]";

const BYTES: Rule = { expected: "a Uint8Array or an ArrayBuffer", accepts: isBytes };

const RULES_BY_TYPE = {
  boolean: ofType("boolean"),
  string: ofType("string"),
  count: {
    expected: "a positive integer of 32 bits",
    accepts: (value) => Number.isInteger(value) && Number(value) > 0 && Number(value) < 2 ** 32,
  },
  bytes: BYTES,
  files: {
    expected: `${BYTES.expected}, or a list of them`,
    accepts: (value) => [value].flat().every(isBytes),
  },
} satisfies Record<string, Rule>;

export const LIBRARY_RULES = Object.fromEntries(
  Object.entries(OPTION_TYPES).map(([name, type]) => [
    name,
    typeof type === "string" ? RULES_BY_TYPE[type] : oneOf(...type),
  ]),
) as Rules<LibraryOptions>;

export const RULES: Rules<Options> = {
  ...LIBRARY_RULES,
  sourceMap: {
    expected: `a string, ${BYTES.expected}`,
    accepts: (value) => typeof value === "string" || BYTES.accepts(value),
  },
  name: ofType("string"),
  measure: oneOf("fast", "best"),
  html: ofType("boolean"),
  onProgress: ofType("function"),
  onCompacted: ofType("function"),
};

export function checkOptions(options: unknown, rules: Record<string, Rule>): void {
  if (typeof options !== "object" || options === null) throw new TypeError("the options must be an object");
  for (const [name, value] of Object.entries(options)) {
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!rule) {
      const known = Object.keys(rules).join(", ");
      throw new TypeError(`unknown option ${JSON.stringify(name)}; the options are ${known}`);
    }
    if (value !== undefined && !rule.accepts(value)) {
      throw new TypeError(`the option ${name} must be ${rule.expected}`);
    }
  }
}

/** The caller may change or transfer its buffer while the engine loads, or before the report is read. */
export function copyBytes(value: unknown, what: string): Uint8Array {
  if (!isBytes(value))
    throw new TypeError(`${what} must be ${BYTES.expected} that holds the file's contents`);
  checkSize(value.byteLength);
  const { buffer, byteOffset, byteLength } = ArrayBuffer.isView(value) ? value : new DataView(value);
  return new Uint8Array(buffer, byteOffset, byteLength).slice();
}
