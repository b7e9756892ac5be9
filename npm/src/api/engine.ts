// Runs the engine, which is the Rust library built to WebAssembly. crates/js is the other side.

import { type ErrorDetails, RegcompactError } from "./error.js";
import type { Progress } from "./types.js";

/** The engine has 4 GiB of memory, and a search needs several times its input. */
export const LARGEST_INPUT = 512 << 20;

type Inputs = Partial<Record<string, Uint8Array>>;
export type Outputs = Partial<Record<string, Uint8Array<ArrayBuffer>>>;

export const encode = (text: string): Uint8Array => new TextEncoder().encode(text);
export const decode = (bytes: Uint8Array | undefined): string => new TextDecoder().decode(bytes);

export function checkSize(bytes: number): void {
  if (bytes <= LARGEST_INPUT) return;
  const reason = "the input is larger than the limit of 512 MiB; the command takes up to 2 GiB";
  throw new RegcompactError({ kind: "TooLarge", reason });
}

/** Answers one request in an instance of its own, so that nothing is left over for the next. */
export function runEngine(
  engine: WebAssembly.Module,
  request: object,
  files: Inputs,
  onProgress?: (progress: Progress) => void,
): Outputs {
  for (const file of Object.values(files)) checkSize(file?.length ?? 0);
  // A lone surrogate has no UTF-8 form.
  const wellFormed = (_: string, value: unknown) =>
    typeof value === "string" ? value.toWellFormed() : value;
  const inputs: Inputs = { ...files, request: encode(JSON.stringify(request, wellFormed)) };
  const outputs: Outputs = {};

  // Addresses arrive as signed numbers.
  const view = (start: number, size?: number) => new Uint8Array(memory.buffer, start >>> 0, size);
  const text = (start: number, size: number) => decode(view(start, size));
  let reported = { phase: 0, hundredths: -1 };
  const host = {
    input_size: (name: number, size: number) => inputs[text(name, size)]?.length ?? -1,
    read_input(name: number, size: number, destination: number) {
      view(destination).set(inputs[text(name, size)] ?? []);
    },
    write_output(name: number, nameSize: number, start: number, size: number) {
      outputs[text(name, nameSize)] = view(start, size).slice();
    },
    report_progress(phase: number, size: number, done: number, total: number) {
      const hundredths = Math.floor((100 * done) / (total || 1));
      if (!onProgress || (phase === reported.phase && hundredths === reported.hundredths)) return;
      reported = { phase, hundredths };
      onProgress({ phase: text(phase, size) as Progress["phase"], done, total });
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
  if (outputs.error) throw new RegcompactError(JSON.parse(decode(outputs.error)) as ErrorDetails);
  return outputs;
}

/** The JSON that every successful run writes. */
export const responseOf = (outputs: Outputs): unknown => JSON.parse(decode(outputs.response));
