// Runs the engine, which is the Rust library built to WebAssembly. src/requests is the other side.

import { type ErrorDetails, RegcompactError } from "./error.js";
import type { NewBytes, Progress } from "./types.js";

/** The engine has 4 GiB of memory, and a search needs several times its input. */
export const LARGEST_INPUT = 512 << 20;

export type Files = Partial<Record<string, Uint8Array | Uint8Array[]>>;
export type Inputs = Map<string, Uint8Array>;
export type Outputs = Partial<Record<string, NewBytes>>;

export interface Listeners {
  onProgress?: (progress: Progress) => void;
  /** Gets the outputs so far, once the response is among them. */
  onResponse?: (outputs: Outputs) => void;
}

export interface Links {
  sourceMap?: string | null;
  debugFile?: string | null;
}

export const encode = (text: string): Uint8Array => new TextEncoder().encode(text);
export const decode = (bytes: Uint8Array | undefined): string => new TextDecoder().decode(bytes);

export function checkSize(bytes: number): void {
  if (bytes <= LARGEST_INPUT) return;
  const reason = "the input is larger than the limit of 512 MiB; the command takes up to 2 GiB";
  throw new RegcompactError({ kind: "TooLarge", reason });
}

export function inputsOf(request: object, files: Files): Inputs {
  // A lone surrogate has no UTF-8 form.
  const wellFormed = (_: string, value: unknown) =>
    typeof value === "string" ? value.toWellFormed() : value;
  const inputs: Inputs = new Map([["request", encode(JSON.stringify(request, wellFormed))]]);
  for (const [name, file] of Object.entries(files)) {
    if (Array.isArray(file)) file.forEach((each, position) => inputs.set(`${name}.${position}`, each));
    else if (file) inputs.set(name, file);
  }
  for (const input of inputs.values()) checkSize(input.length);
  return inputs;
}

/** Throws the error that the outputs describe, if they do. */
export function checked(outputs: Outputs): Outputs {
  if (outputs.error) throw new RegcompactError(JSON.parse(decode(outputs.error)) as ErrorDetails);
  return outputs;
}

/** Keeps an output, and tells the listener that waits for it. */
export function receive(outputs: Outputs, name: string, bytes: NewBytes, listeners: Listeners): void {
  outputs[name] = bytes;
  if (name === "progress") listeners.onProgress?.(JSON.parse(decode(bytes)) as Progress);
  if (name === "response") listeners.onResponse?.(outputs);
}

/** Answers one request in an instance of its own, so that nothing is left over for the next. */
export function runEngine(
  engine: WebAssembly.Module,
  request: object,
  files: Files,
  listeners: Listeners = {},
): Outputs {
  const inputs = inputsOf(request, files);
  const outputs: Outputs = {};

  // Addresses arrive as signed numbers.
  const view = (start: number, size?: number) => new Uint8Array(memory.buffer, start >>> 0, size);
  const text = (start: number, size: number) => decode(view(start, size));
  const host = {
    input_size: (name: number, size: number) => inputs.get(text(name, size))?.length ?? -1,
    read_input(name: number, size: number, destination: number) {
      view(destination).set(inputs.get(text(name, size)) ?? []);
    },
    write_output(name: number, nameSize: number, start: number, size: number) {
      receive(outputs, text(name, nameSize), view(start, size).slice(), listeners);
    },
  };
  const { exports } = new WebAssembly.Instance(engine, { host });
  const { memory, run } = exports as { memory: WebAssembly.Memory; run: () => void };

  try {
    run();
  } catch (error) {
    if (!(error instanceof WebAssembly.RuntimeError)) throw error;
    // Running out of memory is the one way to stop that does not pass through the panic hook.
    const reason = outputs.panic
      ? `internal error: ${JSON.stringify(decode(outputs.panic))}`
      : `the engine stopped (${error.message}), most likely for lack of memory`;
    throw new RegcompactError({ kind: "Crashed", reason });
  }
  return checked(outputs);
}

/** The JSON that every successful run writes. */
export const responseOf = (outputs: Outputs): unknown => JSON.parse(decode(outputs.response));

/** A file that is no module has no links. Compacting it will say what it is. */
export function links(engine: WebAssembly.Module, wasm: Uint8Array): Links {
  try {
    return responseOf(runEngine(engine, { links: {} }, { wasm })) as Links;
  } catch (error) {
    if (error instanceof RegcompactError) return {};
    throw error;
  }
}
