import { createHarness, type Store } from "pawl";
import { withTransactions } from "../support/transactions.ts";
import { Case } from "./cases.ts";
import { sendLastTurns, sendTurns } from "./chatting.ts";
import { checkError, checkPublished } from "./effect-oracle.ts";
import { checkEnding } from "./final-oracle.ts";
import { Host } from "./host.ts";
import { Books } from "./ledger-oracle.ts";
import { Surroundings, TIMEOUT_MS } from "./outside.ts";
import { People } from "./people.ts";
import { Process } from "./process.ts";
import { unreliableQueue } from "./queue.ts";
import { withSeededUuids } from "./random.ts";
import { Auditor } from "./rules-oracle.ts";
import { checkTreeEnding } from "./trees/final-oracle.ts";
import { Forest } from "./trees/forest.ts";
import { defineTreeWorkflows } from "./trees/workflows.ts";
import { BUDGETS, defineWorkflows } from "./workflows.ts";
import { LEASE_MS, price, TENANTS, TRANSACTIONAL, World } from "./world.ts";

export interface Report {
  seed: number;
  /** Those of the first step that had any. */
  violations: string[];
  steps: number;
  counts: Record<string, number>;
  trace?: string[];
}

/** The storm, the longest lifetime and the slowest write, with room to spare. */
const LATEST_END_MS = 30_000;
const MOST_STEPS = 20_000;

let surroundings: Surroundings | undefined;
export const workflows = Object.values(defineWorkflows(() => surroundings!));
export const transactionalWorkflows = Object.values(defineWorkflows(() => surroundings!, TRANSACTIONAL));
let forest: Forest | undefined;
const treeWorkflows = defineTreeWorkflows(() => forest!.services);
const transactionalTreeWorkflows = defineTreeWorkflows(() => forest!.services, TRANSACTIONAL);

function sendRuns(world: World, people: People): void {
  const { random, cases } = world;
  for (let left = random.pick([1, 1, 1, 2]); left > 0; left--) {
    const own = world.hasTransactions ? { fragile: 4 } : { extract: 3, triage: 2 };
    const workflow = random.weighted({ ...own, support: 5, hurried: 2, plan: 2 });
    const subject = new Case(`case-${cases.all.length}`, workflow, random.pick(TENANTS));
    world.log(`${subject.key} is a run of ${workflow} for ${subject.tenant}`);
    subject.isWordy = "cost" in BUDGETS[workflow] && random.chance(0.5);
    cases.all.push(subject);
    people.request(subject, random.between(0, 500));
  }
}

/** Most are one tenant's and start together, so that they compete for the same names and caps. The last comes a window later. */
function sendRuledRuns(world: World, people: People): void {
  const { random, cases } = world;
  for (let left = random.between(4, 5); left > 0; left--) {
    const subject = new Case(`case-${cases.all.length}`, "ruled", TENANTS[random.chance(0.15) ? 1 : 0]!);
    world.log(`${subject.key} is a run under rules for ${subject.tenant}`);
    cases.all.push(subject);
    people.request(
      subject,
      left === 1 ? random.between(4_000, 8_000) : random.pick([0, 0, 0, random.between(0, 4_000)]),
    );
  }
}

/** What a seed plays. With none of these, it plays runs that stand alone and whose tools have no rules. */
export interface Mode {
  /** The runs are the turns of one or two threads. */
  threads?: boolean;
  /** The tools have `once`, `auto`, a cap, and a computed role and quorum. */
  rules?: boolean;
  /** The runs start children, defer calls, are steered and compact their conversations. It goes with neither of those. */
  trees?: boolean;
  /** Two of the three write tools are transactional. */
  transactions?: boolean;
  /** There are no workers. A serverless host has its processes work in shifts, and freezes them in between. */
  shifts?: boolean;
}

interface Options extends Mode {
  trace?: boolean;
  /** Is given the store, and may look at it until it resolves. */
  afterwards?(store: Store): Promise<void>;
}

/** Plays one seed. The workflows are shared, so wait for one simulation before starting the next. */
export function simulate(seed: number, options: Options = {}): Promise<Report> {
  return withSeededUuids(seed, () => play(seed, options));
}

async function play(seed: number, options: Options): Promise<Report> {
  const {
    trace = false,
    threads = false,
    rules = false,
    trees = false,
    transactions = false,
    shifts = false,
  } = options;
  const world = new World(seed, trace);
  world.hasTransactions = transactions;
  const { random, scheduler, processes, cases } = world;
  const { approver, bank } = (surroundings = new Surroundings(world));
  const books = new Books(world);
  const people = new People(world);
  forest = trees ? new Forest(world, surroundings, people) : undefined;
  const [alone, inTrees] = transactions
    ? [transactionalWorkflows, transactionalTreeWorkflows]
    : [workflows, treeWorkflows];
  const application = { workflows: trees ? inTrees : alone, model: (forest?.provider ?? surroundings).model };
  const queueFor = !shifts && random.chance(0.2) ? unreliableQueue(world) : undefined;
  let started = 0;

  function boot(): Process {
    const process: Process = new Process(world, `p${++started}`, () => {
      processes.splice(processes.indexOf(process), 1);
      if (!shifts) scheduler.after(random.between(1, 2 * LEASE_MS), boot);
    });
    process.harness = createHarness({
      ...application,
      approver,
      store: transactions ? { ...process.store, transactions: bank.connect(process) } : process.store,
      clock: process.clock,
      meter: forest?.meter ?? books.meterFor(process),
      queue: queueFor?.(process),
      leaseMs: LEASE_MS,
      transport: { timeoutMs: TIMEOUT_MS },
      timeouts: { approverMs: TIMEOUT_MS, codeMs: TIMEOUT_MS },
      onEvent: (event) => checkPublished(world, event),
      onError: (error) => checkError(world, error),
    });
    processes.push(process);
    if (!shifts) process.after(random.between(0, 300), () => process.harness.work({ sweepMs: 500 }));
    return process;
  }

  if (!trees) await books.open();
  world.onCommit = (subject, events, commit) => {
    forest?.react(subject, events);
    people.react(subject, events, commit);
  };
  const auditor = rules ? new Auditor(world) : undefined;
  if (shifts) world.host = new Host(world, boot);
  else for (let left = random.pick([1, 2, 2, 3, 3]); left > 0; left--) boot();
  const chats = forest?.plant() ?? (threads ? sendTurns(world, people, rules) : []);
  if (!threads && !trees) (rules ? sendRuledRuns : sendRuns)(world, people);

  const isQuiet = (): boolean =>
    world.underWay === 0 &&
    world.nowMs >= world.troubleUntilMs &&
    processes.every(({ awaited }) => awaited === 0) &&
    cases.all.every(({ hasEnded, lease }) => hasEnded && !lease);
  async function playOut(): Promise<void> {
    const latestEndMs = world.nowMs + LATEST_END_MS;
    while (world.violations.length === 0 && !isQuiet()) {
      await scheduler.step();
      for (const tenant of world.changedAccounts.splice(0)) await books.audit(tenant);
      for (const chat of chats) chat.checkMoving();
      if (++world.steps < MOST_STEPS && world.nowMs < latestEndMs) continue;
      const states = cases.all.map(({ key, state }) => `${key} is ${state}`);
      world.check("G4", false, `it never came to rest: ${states.join(", ")}`);
    }
  }
  await playOut();
  sendLastTurns(world, people, chats, trees ? "lead" : "support");
  await playOut();

  if (world.violations.length === 0) {
    const observer = createHarness({
      ...application,
      store: withTransactions(world.store),
      price,
      clock: { now: () => world.nowMs, after: () => () => {} },
    });
    for (const subject of cases.all) {
      if (!subject.parent) await checkEnding(world, observer, subject).catch((error) => checkError(world, error));
      if (trees) await checkTreeEnding(world, observer, subject);
    }
    for (const chat of chats) await chat.checkEnding(observer);
    world.check(
      "G4",
      (await world.store.due(Infinity, { limit: 1 })).length === 0,
      "a run that has ended is still due",
    );
    await auditor?.checkEnding();
    if (!trees) await books.close(observer);
    await options.afterwards?.(world.store);
  }
  return { seed, violations: world.violations, steps: world.steps, counts: world.counts, trace: world.trace };
}

export function addCounts(total: Record<string, number>, { counts }: Report): void {
  for (const [what, count] of Object.entries(counts)) total[what] = (total[what] ?? 0) + count;
}
