import type { Change } from "../../api/types.js";

export interface Saving {
  bytes: Change;
  gzipBytes: Change;
  wasCached: boolean;
}

/** `2 modules (1 cached), 9,000 -> 8,100 bytes (-10.0%), gzip 4,000 -> 3,800 (-5.0%)` */
export function summarise(savings: Saving[]): string {
  const percent = new Intl.NumberFormat("en", {
    style: "percent",
    minimumFractionDigits: 1,
    signDisplay: "exceptZero",
  });
  const total = (field: "bytes" | "gzipBytes", unit: string) => {
    const sum = (side: keyof Change) => savings.reduce((sum, saving) => sum + saving[field][side], 0);
    const [before, after] = [sum("before"), sum("after")];
    return `${before.toLocaleString("en")} -> ${after.toLocaleString("en")}${unit} (${percent.format(after / before - 1)})`;
  };
  const cached = savings.filter((saving) => saving.wasCached).length;
  const modules = `${savings.length} module${savings.length === 1 ? "" : "s"}${cached ? ` (${cached} cached)` : ""}`;
  return `${modules}, ${total("bytes", " bytes")}, gzip ${total("gzipBytes", "")}`;
}
