import { stat } from "node:fs/promises";
import { countLines } from "./batch-lines.ts";
import { STDIN } from "./input.ts";

export interface Progress {
  /** Counts one line, and lets `show` print above the bar. */
  advance(tally: string, show: () => void): void;
  stop(): void;
}

/** A pipe can be read only once, so it gets a count instead of a bar. */
export function startProgress(path: string): Promise<Progress> {
  return startBar(async () => (path !== STDIN && (await stat(path)).isFile() ? countLines(path) : 0));
}

/** A bar on standard error, if that is a terminal. With a total of 0 it only counts. */
export async function startBar(totalOf: () => Promise<number> | number): Promise<Progress> {
  const { stderr } = process;
  if (!stderr.isTTY) return { advance: (_, show) => show(), stop: () => {} };
  const { default: bars } = await import("cli-progress");
  const total = await totalOf();
  const format = total > 0 ? "{bar} {value}/{total}  {eta_formatted} left  {tally}" : "{value} done  {tally}";
  // With `linewrap` it leaves the terminal's modes alone, so a kill leaves nothing to restore.
  const options = { format, stream: stderr, barsize: 24, linewrap: true, forceRedraw: true, clearOnComplete: true };
  // Not a SingleBar, which on stopping returns the cursor to where it began, on top of what was printed since.
  const display = new bars.MultiBar(options, bars.Presets.shades_classic);
  const bar = display.create(total || Number.MAX_SAFE_INTEGER, 0, { tally: "" });
  return {
    advance(tally, show) {
      stderr.cursorTo(0);
      stderr.clearLine(0);
      show();
      bar.increment({ tally });
      bar.render();
    },
    stop: () => display.stop(),
  };
}
