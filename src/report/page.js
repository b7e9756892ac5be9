// @ts-check
// Sorts, filters and pages each list of functions, and gives the details of each chart. Names only ever become text nodes.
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
    name.append(Object.assign(document.createElement("a"), { href: `#${chart}`, textContent: "chart" }));
  }
  if (skipped) {
    name.append(Object.assign(document.createElement("small"), { textContent: `Skipped: ${skipped}` }));
  }
}

/** @type {(list: Element) => void} */
function setUpList(list) {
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

/**
 * A row can be a single pixel high. A slider reaches each one by keyboard or by touch.
 * @type {(picker: Element) => void}
 */
function setUpPicker(picker) {
  const chart = /** @type {SVGSVGElement} */ (picker.parentElement?.querySelector("svg"));
  const rows = [...chart.querySelectorAll("g")];
  const slider = Object.assign(document.createElement("input"), { type: "range", max: rows.length - 1, value: 0 });
  const details = document.createElement("p");
  slider.ariaLabel = `Row of ${chart.getAttribute("aria-label")}`;

  function show() {
    rows.forEach((row, position) => row.classList.toggle("picked", position === slider.valueAsNumber));
    details.textContent = slider.ariaValueText = rows[slider.valueAsNumber].textContent;
  }

  slider.oninput = show;
  chart.onclick = ({ clientY }) => {
    const { top, height } = chart.getBoundingClientRect();
    slider.valueAsNumber = Math.floor(((clientY - top) / height) * chart.viewBox.baseVal.height);
    show();
  };
  picker.replaceChildren(slider, details);
  show();
}

// As elements, these also set themselves up when the page in `npm/src/page` adds them later.
for (const [name, setUp] of Object.entries({ "function-list": setUpList, "row-picker": setUpPicker })) {
  customElements.define(name, class extends HTMLElement {
    connectedCallback() {
      setUp(this);
    }
  });
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.hash.startsWith("#chart-")) {
    document.querySelector(target.hash)?.setAttribute("open", "");
  }
});
