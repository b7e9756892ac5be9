// Short work is repeated more often, as its time varies more.
const [LEAST_RUNS, MOST_RUNS] = [2, 7];
const ENOUGH_MS = 8000;

/** The shortest wall time in seconds. The first run also pays for compiling the tool. */
export async function time(work: () => unknown): Promise<number> {
  let best = Infinity;
  const deadline = performance.now() + ENOUGH_MS;
  for (let run = 0; run < LEAST_RUNS || (run < MOST_RUNS && performance.now() < deadline); run += 1) {
    const start = performance.now();
    await work();
    best = Math.min(best, (performance.now() - start) / 1000);
  }
  return best;
}

/** Seconds for a module, or why there are none. */
export type Row = (module: string) => Promise<number | string> | number;
