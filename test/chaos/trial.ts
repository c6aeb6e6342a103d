import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import PQueue from "p-queue";
import { type ControlEvent, PawlError } from "pawl";
import { type AttemptEntry, creditLedger } from "pawl/credits";
import type { StoreDescription } from "../support/store-description.ts";
import { judgeChats } from "./chat-verdict.ts";
import { Customers } from "./customers.ts";
import { readEffects } from "./effects.ts";
import { judgeProjects } from "./project-verdict.ts";
import { Projects } from "./projects.ts";
import { isRefused, openShop, price, type Shop, TENANTS, tenantOf } from "./shop.ts";
import { type Books, judge } from "./verdict.ts";
import { startWorkers, type Workers } from "./workers.ts";

export interface Trial {
  where: StoreDescription;
  runs: number;
  /** One fault strikes during each batch. */
  batch: number;
  workers: number;
  /** How many threads begin in each batch. Default: none. */
  chats?: number;
  /** How many trees of runs begin in each batch. Default: none. */
  projects?: number;
  timeoutMs: number;
  strike(round: number, workers: Workers): Promise<void>;
  onProgress?(started: number): void;
}

export type TrialSize = Omit<Trial, "where" | "workers" | "strike">;

const GRANT = 1_000_000_000;
const AT_ONCE = 16;
/** What faults are expected to cause. Any other error that a worker reports fails the trial. */
const EXPECTED = /^store_unavailable: /;

const each = <T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> =>
  new PQueue({ concurrency: AT_ONCE }).addAll(items.map((item) => () => work(item)));

const wasTakenOver = (history: ControlEvent[]): boolean => history.some(({ trigger }) => trigger === "worker.lost");

/** Everything that people and their applications do: start runs, decide, reconcile, and try again after an error. */
class Office {
  readonly runIds: string[] = [];
  /** The turns of chats, and the parts of projects, for which the manager approved a call, knowing it to be a repeat. */
  readonly knownRepeats = new Set<string>();
  reconciled = 0;
  readonly #projects: Projects;
  readonly #shop: Shop;
  readonly #effectsDir: string;
  readonly #signal: AbortSignal;

  constructor(shop: Shop, effectsDir: string, projects: Projects, signal: AbortSignal) {
    [this.#shop, this.#effectsDir, this.#projects, this.#signal] = [shop, effectsDir, projects, signal];
  }

  async insist<T>(call: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (!(error instanceof PawlError) || error.code !== "store_unavailable" || this.#signal.aborted) throw error;
        await sleep(200);
      }
    }
  }

  async start(order: number): Promise<void> {
    const { harness, refund } = this.#shop;
    const options = { key: `order-${order}`, tenant: tenantOf(order), actor: "customer" };
    this.runIds[order] = (await this.insist(() => harness.start(refund, order, options))).runId;
  }

  async callOff(): Promise<void> {
    await each(this.#projects.toCallOff.splice(0), (runId) => this.insist(() => this.#shop.harness.cancel(runId)));
  }

  /** Deals with whatever waits for a person, and says how many runs are live. */
  async attend(): Promise<number> {
    const { harness } = this.#shop;
    const list = (status: "running" | "waiting") => this.insist(() => harness.runs.list({ status, limit: 1_000 }));
    const running = await list("running");
    const waiting = await list("waiting");
    const requests = await this.insist(() => harness.approvals.list({ limit: 1_000 }));
    await each(requests, ({ id, runId, digest, args, tenant, duplicateOf }) => {
      const { order, chat, project } = args as { order: number; chat?: number; project?: number };
      const number = chat ?? project;
      const isApproved = number === undefined ? !isRefused(order) : !duplicateOf || number % 2 === 0;
      if (isApproved && duplicateOf) this.knownRepeats.add(runId);
      const decision = isApproved ? "approve" : "reject";
      const reviewer = { id: "manager", roles: ["manager"], tenant };
      return this.insist(() => harness.approvals.decide(id, { digest, reviewer, decision }));
    });
    await this.#projects.callBack();
    const asked = new Set(requests.map(({ runId }) => runId));
    await each(
      waiting.filter(({ runId }) => !asked.has(runId)),
      ({ runId }) => this.insist(() => this.#reconcile(runId)),
    );
    return running.length + waiting.length;
  }

  /** The operator looks at the bank's own records, once the tool can no longer be at work. */
  async #reconcile(runId: string): Promise<void> {
    const { harness } = this.#shop;
    const [write] = (await harness.get(runId)).unknownWrites;
    if (!write || Date.parse(write.deadlineAt) > Date.now()) return;
    const { order } = write.args as { order: number };
    // A root names its descendants' calls with their runs.
    const named = write.runId ? write.callId : `${runId}:${write.callId}`;
    const happened = readEffects(this.#effectsDir).some((effect) =>
      "callId" in effect
        ? `${effect.runId}:${effect.callId}` === named
        : effect.kind === "write" && effect.order === order,
    );
    const finding = { callId: write.callId, happened, output: happened ? "Payment sent" : undefined };
    if ((await harness.reconcile(runId, finding)) === "recorded") this.reconciled += 1;
  }

  async attendUntil(isDone: (live: number) => boolean | Promise<boolean>): Promise<void> {
    while (!this.#signal.aborted && !(await isDone(await this.attend()))) await sleep(100);
  }

  async books(): Promise<Books> {
    const { harness, store } = this.#shop;
    // A hold whose worker died before the call stays until it expires, which is minutes away.
    const ledger = creditLedger(store, { price, clock: { now: () => Date.now() + 3_600_000 } });
    const unlessLost = (error: PawlError) => (error.code === "run_not_found" ? undefined : Promise.reject(error));
    const runs = await each(this.runIds, (runId) => this.insist(() => harness.get(runId).catch(unlessLost)));
    const accounts = await each(TENANTS, async (tenant) => {
      const attempts: AttemptEntry[] = [];
      for (let after: string | undefined, isLast = false; !isLast; ) {
        const page = await this.insist(() => ledger.entries(tenant, { limit: 1_000, after }));
        attempts.push(...page.filter((entry) => entry.kind === "attempt"));
        [after, isLast] = [page.at(-1)?.cursor, page.length < 1_000];
      }
      return { tenant, granted: GRANT, ...(await this.insist(() => ledger.balance(tenant))), attempts };
    });
    return { runs, accounts };
  }
}

/** Drives runs through worker processes while faults strike, and gives what is wrong afterwards. */
export async function runTrial(trial: Trial) {
  const effectsDir = mkdtempSync(join(tmpdir(), "pawl-chaos-"));
  const settings = { where: trial.where, effectsDir };
  const errors: string[] = [];
  const shop = openShop(settings, (message) => errors.push(message));
  const workers = await startWorkers(trial.workers, settings, (message) => errors.push(message));
  const timeUp = AbortSignal.timeout(trial.timeoutMs);
  const projects = new Projects(workers, effectsDir, timeUp);
  const office = new Office(shop, effectsDir, projects, timeUp);
  const { knownRepeats } = office;
  const customers = new Customers(workers, timeUp);
  try {
    await each(TENANTS, (tenant) => office.insist(() => shop.ledger.grant(tenant, GRANT, { id: "opening" })));
    for (let first = 0, round = 0; first < trial.runs && !timeUp.aborted; first += trial.batch, round++) {
      const orders = Array.from({ length: Math.min(trial.batch, trial.runs - first) }, (_, at) => first + at);
      const half = Math.ceil(orders.length / 2);
      // Half are under way, some of them approved, when the fault strikes. The rest start in the midst of it.
      await each(orders.slice(0, half), (order) => office.start(order));
      await office.attendUntil((live) => live <= 3 * trial.batch);
      // Half of the projects are some way along when it strikes, and the others are starting their children.
      const early = Math.floor((trial.projects ?? 0) / 2);
      await projects.begin(early);
      await customers.begin(trial.chats ?? 0);
      await sleep(100).then(() => office.attend());
      await projects.begin((trial.projects ?? 0) - early);
      const starting = each(orders.slice(half), (order) => office.start(order));
      await Promise.all([customers.goOn(), trial.strike(round, workers), starting, office.attend(), office.callOff()]);
      trial.onProgress?.(office.runIds.length);
    }
    // A live run always has a due time, and so has a finished one until its charges are settled.
    const anyDue = () => office.insist(() => shop.store.due(Number.MAX_SAFE_INTEGER, { limit: 1 }));
    const settle = () => office.attendUntil(async () => (await anyDue()).length === 0);
    await settle();
    await Promise.all([customers.finish(), projects.callBack()]);
    await settle();

    const [books, effects] = [await office.books(), readEffects(effectsDir)];
    const chats = await each(customers.chats, (chat) => office.insist(() => customers.read(shop.harness, chat)));
    const trees = await each([...projects.runIds.keys()], (number) =>
      office.insist(() => projects.read(shop.harness, number)),
    );
    const witnesses = { effects, knownRepeats, answers: projects.answers };
    const inTrees = trees.flatMap(({ runs }) => runs);
    const faults = [
      ...(timeUp.aborted ? [`Time ran out, with ${office.runIds.length} of ${trial.runs} runs started.`] : []),
      ...workers.crashes,
      ...new Set(errors.filter((message) => !EXPECTED.test(message))),
      ...judge(books, effects),
      ...judgeChats(chats, effects, knownRepeats),
      ...judgeProjects(trees, witnesses),
    ];
    const histories = await each(office.runIds, (runId) => shop.harness.history(runId).catch(() => []));
    const counts = {
      runs: books.runs.length,
      modelCalls: effects.filter(({ kind }) => kind === "model").length,
      writes: effects.filter(({ kind }) => kind === "write").length,
      takenOver: histories.filter(wasTakenOver).length,
      reconciled: office.reconciled,
      turns: chats.flatMap(({ sent }) => sent).length,
      turnsTakenOver: chats.flatMap(({ stored }) => stored).filter(({ history }) => wasTakenOver(history)).length,
      paymentsInThreads: effects.filter(({ kind }) => kind === "payment").length,
      trees: trees.length,
      treesCancelled: trees.filter(({ runs }) => runs[0]?.run.status === "cancelled").length,
      children: inTrees.length - trees.length,
      takenOverInTrees: inTrees.filter(({ history }) => wasTakenOver(history)).length,
      deferredCalls: projects.answers.size,
      invoices: effects.filter(({ kind }) => kind === "invoice").length,
      knownRepeats: knownRepeats.size,
      errorsReported: errors.length,
    };
    return { faults, counts, books, chats, trees, ...witnesses };
  } finally {
    await workers.stop();
    await shop.harness.close();
    rmSync(effectsDir, { recursive: true, force: true });
  }
}
