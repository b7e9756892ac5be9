// The page's controls. Text from a file becomes only text nodes, or markup that the report has escaped.

import type { ErrorKind, Options, Progress } from "../api/browser.js";
import type { Message, Task } from "./worker.js";

const PHASES: Record<Progress["phase"], string> = {
  compacting: "Compacting and proving",
  measuring: "Compressing, to measure",
  charting: "Drawing the charts for",
};
const ABOUT_DEBUG_DATA: (ErrorKind | undefined)[] = [
  "Dwarf",
  "ExternalDebugInfoMissing",
  "SourceMap",
  "DebugDataLoss",
];

function find<T extends Element>(selector: string, type: new () => T): T {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page lacks ${selector}`);
  return element;
}

const part = (id: string) => find(`#${id}`, HTMLElement);
const picker = find("#file", HTMLInputElement);
const effort = find("#effort", HTMLSelectElement);
const strip = find("#strip", HTMLInputElement);
const bar = find("progress", HTMLProgressElement);
const download = find("#download", HTMLAnchorElement);

let worker: Worker | undefined;
let lastFile: File | undefined;

/** Ends any run, and shows only these two lines. */
function reset(status: string, error = ""): void {
  worker?.terminate();
  worker = undefined;
  URL.revokeObjectURL(download.href);
  // Focus must not stay on a button that is about to be hidden.
  if (document.activeElement === part("cancel")) part("choose").focus();
  part("running").hidden = part("result").hidden = true;
  part("status").textContent = status;
  part("error").textContent = error;
}

function start(file: File): void {
  reset(`Reading ${file.name}`);
  lastFile = file;
  bar.removeAttribute("value");
  part("running").hidden = false;
  worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  worker.onmessage = ({ data }: MessageEvent<Message>) => {
    receive(file, data);
  };
  worker.onerror = () => {
    reset("", "The compactor could not be started. Reload the page, and try again.");
  };
  const options = { effort: effort.value as Options["effort"], stripDebug: strip.checked };
  worker.postMessage({ file, options } satisfies Task);
}

function receive(file: File, message: Message): void {
  switch (message.type) {
    case "progress":
      showProgress(file, message.progress);
      break;
    case "failed": {
      const wayOut = ABOUT_DEBUG_DATA.includes(message.kind) ? " “Drop debug data” gets past this." : "";
      reset("", `${file.name}: ${message.reason}.${wayOut}`);
      break;
    }
    case "done":
      showResult(file, message);
  }
}

function showProgress(file: File, { phase, done, total }: Progress): void {
  const status = `${PHASES[phase]} ${file.name}`;
  // A screen reader speaks each change.
  if (part("status").textContent !== status) part("status").textContent = status;
  if (total > 0) bar.value = done / total;
  else bar.removeAttribute("value");
}

function showResult(file: File, { wasm, html, warnings }: Extract<Message, { type: "done" }>): void {
  reset(
    `Done: ${file.name} went from ${file.size.toLocaleString("en")} to ${wasm.size.toLocaleString("en")} bytes.`,
  );
  const page = Object.assign(document.createElement("template"), { innerHTML: html });
  part("report").replaceChildren(...page.content.querySelectorAll("main > section"));
  const item = (textContent: string) => Object.assign(document.createElement("li"), { textContent });
  part("warnings").replaceChildren(...warnings.map(item));
  download.download = `${file.name.replace(/\.wasm$/i, "")}.compact.wasm`;
  download.href = URL.createObjectURL(wasm);
  download.textContent = `Download ${download.download}`;
  part("result").hidden = false;
}

async function startSample(): Promise<void> {
  const response = await fetch(new URL("sample.wasm", import.meta.url)).catch(() => undefined);
  if (response?.ok) start(new File([await response.blob()], "sample.wasm"));
  else reset("", "The sample could not be loaded.");
}

part("choose").onclick = () => {
  picker.click();
};
picker.onchange = () => {
  if (picker.files?.[0]) start(picker.files[0]);
  // Otherwise choosing the same file again would do nothing.
  picker.value = "";
};
part("sample").onclick = startSample;
part("cancel").onclick = () => {
  reset("Cancelled.");
};
effort.onchange = strip.onchange = () => {
  if (lastFile) start(lastFile);
};

document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => {
  document.body.classList.remove("dragging");
};
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const [file, ...others] = event.dataTransfer?.files ?? [];
  if (file && others.length === 0) start(file);
  else reset("", "Drop one .wasm file.");
};
