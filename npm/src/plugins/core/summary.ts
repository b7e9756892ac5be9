import type { Change } from "../../api/types.js";

/** The sizes after brotli by which the search chose. They leave out custom sections. */
export interface Estimate extends Change {
  /** Those sections are enough to matter. */
  isPartial: boolean;
}

export interface Saving {
  bytes: Change;
  /** There is none without a search, or for a tiny module. */
  estimate: Estimate | null;
  wasCached: boolean;
}

const sum = (changes: Change[], side: keyof Change) => changes.reduce((sum, change) => sum + change[side], 0);

function percentOf(changes: Change[]): string {
  const format = { style: "percent", minimumFractionDigits: 1, signDisplay: "exceptZero" } as const;
  return (sum(changes, "after") / sum(changes, "before") - 1).toLocaleString("en", format);
}

/** `2 modules (1 cached), about -5.0% after brotli; 9,000 -> 8,100 bytes (-10.0%)` */
export function summarise(savings: Saving[]): string {
  const cached = savings.filter((saving) => saving.wasCached).length;
  const modules = `${savings.length} module${savings.length === 1 ? "" : "s"}${cached ? ` (${cached} cached)` : ""}`;
  const estimates = savings.flatMap(({ estimate }) => estimate ?? []);
  const aside = estimates.some(({ isPartial }) => isPartial) ? ", custom sections aside" : "";
  const lead = estimates.length > 0 ? `about ${percentOf(estimates)} after brotli${aside}; ` : "";
  const sizes = savings.map(({ bytes }) => bytes);
  const total = (side: keyof Change) => sum(sizes, side).toLocaleString("en");
  return `${modules}, ${lead}${total("before")} -> ${total("after")} bytes (${percentOf(sizes)})`;
}
