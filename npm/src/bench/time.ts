const RUNS = 2;

/** The shortest wall time in seconds. The first run also pays for compiling the tool. */
export async function time(work: () => unknown): Promise<number> {
  let best = Infinity;
  for (let run = 0; run < RUNS; run += 1) {
    const start = performance.now();
    await work();
    best = Math.min(best, (performance.now() - start) / 1000);
  }
  return best;
}

/** Seconds for a module, or why there are none. */
export type Row = (module: string) => Promise<number | string> | number;
