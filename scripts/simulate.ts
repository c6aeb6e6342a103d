// Runs the deterministic simulator: `--seeds N [--from S]` for a range, `--seed S` to replay one with its trace.
// With `--threads`, each seed plays the turns of threads. With `--rules`, its tools have rules for approvals.
// With `--trees`, its runs start children, defer calls, are steered and compact their conversations.
// With `--transactions`, some writes are transactional. With `--shifts`, a serverless host takes the workers' place.
import { parseArgs } from "node:util";
import { addCounts, type Mode, simulate } from "../test/simulator/simulation.ts";

const USAGE =
  "Usage: tsx scripts/simulate.ts ([--threads] [--rules] | --trees) [--transactions] [--shifts] ([--seeds N] [--from S] | --seed S)";
const PROGRESS_SEEDS = 1_000;

function refuse(why: string): never {
  console.error(`${why}\n${USAGE}`);
  process.exit(2);
}

function readOptions(): { seeds?: number; from?: number; seed?: number; mode: Mode } {
  const [option, flag] = [{ type: "string" }, { type: "boolean" }] as const;
  try {
    const modes = { threads: flag, rules: flag, trees: flag, transactions: flag, shifts: flag };
    const options = { seeds: option, from: option, seed: option, ...modes };
    const { threads, rules, trees, transactions, shifts, ...values } = parseArgs({ options }).values;
    if (trees && (threads || rules))
      refuse("--trees goes with neither --threads nor --rules. Some of its roots are in threads.");
    for (const [name, text] of Object.entries(values))
      if (!/^[1-9]\d{0,8}$/.test(text)) refuse(`--${name} is "${text}". Give a whole number, from 1.`);
    const numbers = Object.fromEntries(Object.entries(values).map(([name, text]) => [name, Number(text)]));
    return { ...numbers, mode: { threads, rules, trees, transactions, shifts } };
  } catch (error) {
    return refuse((error as Error).message);
  }
}

async function replay(seed: number): Promise<number> {
  const { trace = [], violations, steps } = await simulate(seed, { ...mode, trace: true });
  console.log(`${trace.join("\n")}\n\nSeed ${seed}: ${steps} steps, ${violations.length} violations.`);
  return violations.length;
}

function costOf(seeds: number): string {
  const { user, system } = process.cpuUsage();
  return `${((user + system) / 1_000 / seeds).toFixed(1)} ms of CPU a seed`;
}

async function sweep(from: number, seeds: number): Promise<number> {
  const counts: Record<string, number> = {};
  let failures = 0;
  let steps = 0;
  for (let done = 1; done <= seeds; done++) {
    const report = await simulate(from + done - 1, mode);
    addCounts(counts, report);
    steps += report.steps;
    if (report.violations.length > 0) {
      failures += 1;
      console.log(`--seed ${report.seed}  ${report.violations[0]}`);
    }
    if (done % PROGRESS_SEEDS === 0 && done < seeds) console.log(`${done} seeds, ${costOf(done)}, ${failures} failed`);
  }
  for (const what of Object.keys(counts).sort()) console.log(`${String(counts[what]).padStart(10)}  ${what}`);
  console.log(`\n${seeds} seeds from ${from}: ${steps} steps, ${costOf(seeds)}, ${failures} failed.`);
  return failures;
}

const { seed, from = 1, seeds = 1_000, mode } = readOptions();
const failures = await (seed === undefined ? sweep(from, seeds) : replay(seed));
process.exitCode = failures > 0 ? 1 : 0;
