// @ts-check
// Sorts, filters and pages each list of functions. Names only ever become text nodes.
"use strict";

/** @typedef {[cells: (string | number)[], chart: string | null, skipped: string | null]} Row */

const INDEX = 0, NAME = 1, SAVED = 4;
const FIRST_ROWS = 25;
const collator = new Intl.Collator("en", { numeric: true });

/** @type {(value: string | number) => string} */
const format = (value) => value.toLocaleString("en");

/** @type {(left: string | number, right: string | number) => number} */
const compare = (left, right) =>
  typeof left === "number" ? left - Number(right) : collator.compare(left, String(right));

/** @type {(body: HTMLTableSectionElement, row: Row) => void} */
function appendRow(body, [cells, chart, skipped]) {
  const row = body.insertRow();
  for (const value of cells) row.insertCell().textContent = format(value);
  const name = row.cells[NAME];
  if (chart) {
    const link = Object.assign(document.createElement("a"), { href: `#${chart}`, textContent: "chart" });
    link.onclick = () => document.getElementById(chart)?.setAttribute("open", "");
    name.append(link);
  }
  if (skipped) {
    name.append(Object.assign(document.createElement("small"), { textContent: `Skipped: ${skipped}` }));
  }
}

/** @type {(list: Element) => void} */
function setUp(list) {
  /** @type {(selector: string) => any} */
  const part = (selector) => list.querySelector(selector);
  /** @type {Row[]} */
  const rows = JSON.parse(part("script").textContent);
  const headers = [...list.querySelectorAll("th")];
  let column = -1, direction = 1, limit = FIRST_ROWS;

  function draw() {
    const wanted = part("input").value.trim().toLowerCase();
    const found = rows.filter(
      ([cells]) => cells[INDEX] === wanted || String(cells[NAME]).toLowerCase().includes(wanted),
    );
    const body = part("tbody");
    body.replaceChildren();
    found.slice(0, limit).forEach((row) => appendRow(body, row));
    part("[role=status]").textContent = `${format(body.rows.length)} of ${format(found.length)} shown`;
    part(".more").hidden = found.length <= limit;
  }

  /** @type {(chosen: number) => void} */
  function sortBy(chosen) {
    // Figures start with the largest, and names and indices with the first.
    direction = chosen === column ? -direction : chosen > NAME ? -1 : 1;
    column = chosen;
    rows.sort(([left], [right]) => direction * compare(left[column], right[column]));
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    headers[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    draw();
  }

  headers.forEach((header, position) => (header.onclick = () => sortBy(position)));
  part("input").oninput = draw;
  part(".more").onclick = () => {
    limit *= 4;
    draw();
  };
  sortBy(SAVED);
}

// As an element, a list also sets itself up when the page in `npm/src/page` adds it later.
customElements.define("function-list", class extends HTMLElement {
  connectedCallback() {
    setUp(this);
  }
});
