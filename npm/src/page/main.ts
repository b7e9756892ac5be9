// The page's controls, and the one run that they start and stop.

import type { ErrorKind } from "../api/error.js";
import type { Options, Progress } from "../api/types.js";
import { engineLoader } from "./engine.js";
import { droppedFiles, read, Refusal, select, type Selection } from "./files.js";
import * as view from "./view.js";
import type { Message, Task } from "./worker.js";

const PHASES: Record<Progress["phase"], (name: string) => string> = {
  compacting: (name) => `Compacting and proving ${name}`,
  measuring: (name) => `${name} is compacted and proved. Compressing it, for the report`,
  charting: (name) => `${name} is compacted and proved. Drawing the charts`,
};
const LOADING = "Loading the engine";
const ENGINE_FAILED =
  "This page's engine could not be loaded, which is no fault of your module. Check the connection, and try again.";

const DROP_DEBUG = { what: "debug data", options: { stripDebug: true } };
const WAYS_OUT: Partial<Record<ErrorKind, { what: string; options: Options }>> = {
  Dwarf: DROP_DEBUG,
  ExternalDebugInfo: DROP_DEBUG,
  ExternalDebugInfoMissing: DROP_DEBUG,
  SourceMap: DROP_DEBUG,
  DebugDataLoss: DROP_DEBUG,
  Relocations: { what: "relocations", options: { stripRelocations: true } },
  Signed: { what: "signature", options: { stripSignatures: true } },
};

const { part } = view;
const picker = view.find("file", HTMLInputElement);
const effort = view.find("effort", HTMLSelectElement);
const strip = view.find("strip", HTMLInputElement);

/** The files that a change of the options starts again, with what the user agreed to drop from them. */
interface Job extends Selection {
  options?: Options;
  /** The names of the side files that may be given later. */
  wanted?: string[];
}

let job: Job | undefined;
let run = new AbortController();

const loadEngine = engineLoader((share) => {
  if (part("status").textContent === LOADING) view.showProgress(LOADING, share);
});

/** Ends the last run, and starts another. Once its signal is aborted, `work` must show nothing more. */
function begin(status: string, work: (signal: AbortSignal) => Promise<void>): void {
  run.abort();
  const { signal } = (run = new AbortController());
  view.clearResult();
  view.showError("");
  view.showProgress(status);
  work(signal).catch((error: unknown) => {
    if (signal.aborted) return;
    if (error instanceof Refusal) fail(error.message);
    else fail(ENGINE_FAILED, { label: "Try again", take: restart });
  });
}

/** A result that is already offered stays. */
function fail(...error: Parameters<typeof view.showError>): void {
  run.abort();
  view.endProgress("");
  view.showError(...error);
}

function restart(): void {
  if (job) start(job);
}

function start(next: Job): void {
  job = next;
  begin("Reading the module", async (signal) => {
    const [modules, map] = await Promise.all([
      Promise.all(next.modules.map(read)),
      next.map && read(next.map),
    ]);
    signal.throwIfAborted();
    view.showProgress(LOADING);
    const engine = await loadEngine();
    signal.throwIfAborted();
    const options = { ...next.options, effort: effort.value as Options["effort"], stripDebug: strip.checked };
    await compactInWorker({ engine, modules, map, options }, next, signal);
  });
}

/** Rejects if the worker fails for a cause other than the files. */
function compactInWorker(task: Task, current: Job, signal: AbortSignal): Promise<never> {
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  signal.addEventListener("abort", () => {
    worker.terminate();
  });
  worker.postMessage(task);
  let name = "";
  return new Promise((_, reject) => {
    worker.onerror = reject;
    worker.onmessage = ({ data }: MessageEvent<Message>) => {
      // Messages may be on their way when the worker is ended.
      if (signal.aborted) return;
      switch (data.type) {
        case "started":
          ({ name, wanted: current.wanted } = data);
          view.showProgress(PHASES.compacting(name));
          break;
        case "progress": {
          const { phase, done, total } = data.progress;
          view.showProgress(PHASES[phase](name), total > 0 ? done / total : undefined);
          break;
        }
        case "compacted":
          view.showDownloads(data.files, data.warnings);
          break;
        case "reported": {
          run.abort();
          const [before, after] = [data.code.before, data.code.after].map((it) => it.toLocaleString("en"));
          view.endProgress(`Done: the code of ${name} went from ${before} to ${after} bytes.`);
          view.showReport(data.html);
          break;
        }
        case "refused":
          refuse(name, data, current);
          break;
        case "broken":
          reject(new Error("the worker failed"));
      }
    };
  });
}

function refuse(name: string, { kind, reason }: { kind?: ErrorKind; reason: string }, current: Job): void {
  const wayOut = kind && WAYS_OUT[kind];
  const advice = kind === "ExternalDebugInfoMissing" ? " Drop that file here too, or go on without it." : "";
  const take = () => {
    strip.checked ||= wayOut === DROP_DEBUG;
    start({ ...current, options: { ...current.options, ...wayOut?.options } });
  };
  fail(
    kind ? `${name}: ${reason}.${advice}` : reason,
    wayOut && { label: `Compact it without its ${wayOut.what}`, take },
  );
}

/** A wrong selection leaves the last run and its result as they are. */
function accept(files: () => File[]): void {
  try {
    const selection = select(files(), job, job?.wanted);
    start({ ...selection, options: selection.modules[0] === job?.modules[0] ? job?.options : undefined });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    view.showError(error.message);
  }
}

part("choose").onclick = () => {
  picker.click();
};
picker.onchange = () => {
  const files = [...(picker.files ?? [])];
  // Otherwise choosing the same file again would do nothing.
  picker.value = "";
  if (files.length > 0) accept(() => files);
};
part("sample").onclick = () => {
  job = undefined;
  begin("Loading the sample", async (signal) => {
    const sample = await fetch(new URL("sample.wasm", import.meta.url), { signal })
      .then((response) => (response.ok ? response.blob() : undefined))
      .catch(() => undefined);
    signal.throwIfAborted();
    if (!sample) throw new Refusal("The sample could not be loaded. Check the connection, and try again.");
    start({ modules: [new File([sample], "sample.wasm")] });
  });
};
part("cancel").onclick = () => {
  run.abort();
  job = undefined;
  view.endProgress(part("result").hidden ? "Cancelled." : "The report was cancelled. The result is ready.");
};
effort.onchange = strip.onchange = restart;

// A drag of text or of a link is refused, since the browser would otherwise leave the page for it.
document.ondragover = (event) => {
  event.preventDefault();
  const hasFiles = event.dataTransfer?.types.includes("Files");
  if (event.dataTransfer && !hasFiles) event.dataTransfer.dropEffect = "none";
  document.body.classList.toggle("dragging", hasFiles === true);
};
document.ondragleave = () => {
  document.body.classList.remove("dragging");
};
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const { dataTransfer } = event;
  if (dataTransfer?.files.length) accept(() => droppedFiles(dataTransfer));
};

// It loads while the user looks for a file. A run that needs it reports a failure.
loadEngine().catch(() => undefined);
