import type { Harness, RunTree } from "pawl";
import { readEffects } from "./effects.ts";
import { isCalledOff, type ProjectRecord } from "./project-verdict.ts";
import { tenantOf } from "./shop.ts";
import type { Workers } from "./workers.ts";

const flattened = (tree: RunTree): RunTree[] => [tree, ...tree.children.flatMap(flattened)];

/** Those who start projects, and the carrier that reports their shipments. Both go through the workers. */
export class Projects {
  /** The roots that were acknowledged, by project. */
  readonly runIds: string[] = [];
  /** By token: what its completions were answered. */
  readonly answers = new Map<string, string[]>();
  /** The roots that are to be cancelled when the next fault strikes. */
  readonly toCallOff: string[] = [];
  readonly #workers: Workers;
  readonly #effectsDir: string;
  readonly #signal: AbortSignal;

  constructor(workers: Workers, effectsDir: string, signal: AbortSignal) {
    [this.#workers, this.#effectsDir, this.#signal] = [workers, effectsDir, signal];
  }

  async begin(count: number): Promise<void> {
    const numbers = Array.from({ length: count }, (_, at) => this.runIds.length + at);
    const starting = numbers.map(async (project) => {
      const runId = await this.#workers.insist(project, { project, tenant: tenantOf(project) }, this.#signal);
      if (!runId) return;
      this.runIds[project] = runId;
      if (isCalledOff(project)) this.toCallOff.push(runId);
    });
    await Promise.all(starting);
  }

  /** Reports each new shipment to two workers at once, and never again: a completion that was answered has to last. */
  async callBack(): Promise<void> {
    if (this.runIds.length === 0) return;
    const tokens = readEffects(this.#effectsDir).flatMap((effect) => (effect.kind === "shipment" ? effect.token : []));
    const reporting = tokens.map(async (token, at) => {
      if (this.answers.has(token)) return;
      const answers: string[] = [];
      this.answers.set(token, answers);
      const report = async (to: number) =>
        answers.push((await this.#workers.insist(to, { token }, this.#signal)) ?? "");
      await Promise.all([report(at), report(at + 1)]);
    });
    await Promise.all(reporting);
  }

  async read(harness: Harness, number: number): Promise<ProjectRecord> {
    const runs = flattened(await harness.tree(this.runIds[number]!)).map(async ({ runId }) => ({
      run: await harness.get(runId),
      history: await harness.history(runId),
    }));
    return { number, runs: await Promise.all(runs) };
  }
}
