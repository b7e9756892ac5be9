// Compacts one module, so that the page stays responsive and can cancel by ending the thread.

import { askEngine, createApi } from "../api/api.js";
import { links } from "../api/engine.js";
import { type ErrorKind, RegcompactError } from "../api/error.js";
import type { Change, CompactedFiles, Options, Progress } from "../api/types.js";
import { type NamedBytes, ONE_MODULE, Refusal } from "./files.js";

export interface Task {
  engine: WebAssembly.Module;
  modules: NamedBytes[];
  map?: NamedBytes;
  options: Options;
}

export type Message =
  | { type: "started"; name: string; wanted: string[] }
  | { type: "progress"; progress: Progress }
  | { type: "compacted"; files: File[]; warnings: string[] }
  | { type: "reported"; html: string; code: Change }
  | { type: "refused"; reason: string; kind?: ErrorKind }
  | { type: "broken" };

const send = (message: Message) => {
  postMessage(message);
};

/** The last part of a link. */
const NAME = /(?<=^|[/\\])[^/\\]*$/;

/** Of two files, the module is the one that links to the other. */
function findModule({ engine, modules }: Task) {
  const all = modules.map((file, position) => {
    const [link, debugFile] = [links(engine, file.bytes), modules[1 - position]];
    return { ...file, link, debugFile, debugName: link.debugFile?.match(NAME)?.[0] };
  });
  const linking = all.filter(({ link, debugFile }) => !debugFile || link.debugFile);
  const found = linking.length === 1 ? linking[0] : linking.find((it) => it.debugName === it.debugFile?.name);
  if (!found) throw new Refusal(ONE_MODULE);
  return found;
}

async function run(task: Task): Promise<Message> {
  const { name, bytes, link, debugFile, debugName } = findModule(task);
  const wanted = [`${name}.map`, link.sourceMap?.match(NAME)?.[0], debugFile ? undefined : debugName];
  send({ type: "started", name, wanted: wanted.filter((it) => it !== undefined) });

  // The links follow the new names, so that the old side files are never taken for the new module's.
  const stem = `${name.replace(/\.wasm$/i, "")}.compact`;
  const [mapName, newDebugName] = [`${stem}.wasm.map`, `${stem}.debug.wasm`];
  const relink = (old: string | null | undefined, name: string) =>
    old?.replace(/^data:.*/s, "").replace(NAME, encodeURIComponent(name));
  const onCompacted = ({ wasm, sourceMap, externalDebugInfo, warnings }: CompactedFiles) => {
    const files = [new File([wasm], `${stem}.wasm`, { type: "application/wasm" })];
    if (sourceMap) files.push(new File([sourceMap], mapName));
    if (externalDebugInfo) files.push(new File([externalDebugInfo], newDebugName));
    send({ type: "compacted", files, warnings });
  };
  const { compact } = createApi(askEngine(() => Promise.resolve(task.engine)));
  const { html = "", report } = await compact(bytes, {
    ...task.options,
    name,
    sourceMap: task.map?.bytes,
    sourceMapUrl: task.map && relink(link.sourceMap, mapName),
    externalDebugInfo: debugFile?.bytes,
    externalDebugInfoUrl: debugFile && relink(link.debugFile, newDebugName),
    html: true,
    // The same at every effort, so that their results can be compared.
    measure: "best",
    onCompacted,
    onProgress: (progress) => {
      send({ type: "progress", progress });
    },
  });
  return { type: "reported", html, code: report.inputs[0].code_bytes };
}

function failure(error: unknown): Message {
  if (error instanceof RegcompactError) return { type: "refused", ...error.details };
  if (error instanceof Refusal) return { type: "refused", reason: error.message };
  console.error(error);
  return { type: "broken" };
}

addEventListener("message", ({ data }: MessageEvent<Task>) => void run(data).catch(failure).then(send));
