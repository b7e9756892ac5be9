// What the page shows. Text from a file becomes only text nodes, or markup that the report has escaped.

export function find<T extends Element>(id: string, type: new () => T): T {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page lacks #${id}`);
  return element;
}

export const part = (id: string) => find(id, HTMLElement);
const bar = find("progress", HTMLProgressElement);

/** Focus must not stay on a control that is about to be hidden. */
function hide(element: HTMLElement): void {
  if (element.contains(document.activeElement)) part("choose").focus();
  element.hidden = true;
}

export function showStatus(status: string): void {
  // A screen reader speaks each change.
  if (part("status").textContent !== status) part("status").textContent = status;
}

/** Without a share, the bar only shows that work goes on. */
export function showProgress(status: string, share?: number): void {
  showStatus(status);
  if (share === undefined) bar.removeAttribute("value");
  else bar.value = share;
  part("running").hidden = false;
}

export function endProgress(status: string): void {
  showStatus(status);
  hide(part("running"));
}

export function showError(error: string, wayOut?: { label: string; take: () => void }): void {
  part("error").textContent = error;
  if (!wayOut) hide(part("way-out"));
  else Object.assign(part("way-out"), { hidden: false, textContent: wayOut.label, onclick: wayOut.take });
}

export function clearResult(): void {
  hide(part("result"));
  for (const { href } of part("downloads").querySelectorAll("a")) URL.revokeObjectURL(href);
  for (const id of ["downloads", "report"]) part(id).replaceChildren();
}

export function showDownloads(files: File[], warnings: string[]): void {
  const link = (file: File, position: number) =>
    Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(file),
      download: file.name,
      textContent: `Download ${file.name}`,
      className: position === 0 ? "primary" : "",
      // Otherwise a press that slips starts a drag, and is no click.
      draggable: false,
    });
  const item = (textContent: string) => Object.assign(document.createElement("li"), { textContent });
  part("downloads").replaceChildren(...files.map(link));
  part("warnings").replaceChildren(...warnings.map(item));
  part("result").hidden = false;
}

export function showReport(html: string): void {
  const page = Object.assign(document.createElement("template"), { innerHTML: html });
  part("report").replaceChildren(...page.content.querySelectorAll("main > section"));
}
