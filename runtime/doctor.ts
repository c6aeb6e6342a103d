import { z } from "zod";
import { errorText } from "../actors/user-code.ts";
import { PawlError } from "../contract/errors.ts";
import { lazy } from "../contract/lazy.ts";
import type { LanguageModel } from "../contract/model.ts";
import { refOf } from "../contract/payloads.ts";
import type { Listing, Row } from "../contract/store.ts";
import { testConnection } from "../transport/test-connection.ts";
import { checked } from "./access.ts";
import type { Core } from "./core.ts";
import { Journal } from "./journal.ts";
import { migrate } from "./migration.ts";

export interface DoctorOptions {
  /** `false` leaves the models out. Each is otherwise sent one tiny request, which its provider may bill. */
  models?: boolean;
}

export interface Finding {
  ok: boolean;
  message: string;
}

export type RunProblem = "missing_version" | "changed_stages" | "migration_fails" | "record_corrupt" | "format_too_new";

export interface StuckRun {
  runId: string;
  workflow: string;
  tenant?: string;
  /** Left out if the record can't be read. */
  version?: number;
  problem: RunProblem;
  message: string;
}

export interface Diagnosis {
  /** Nothing below is wrong. */
  ok: boolean;
  store: Finding;
  /** Left out if the harness has none. */
  queue?: Finding;
  models: (Finding & { provider: string; model: string })[];
  /** `live` is how many were looked at. If the store failed midway, that is not all of them. */
  runs: { live: number; migrating: number; stuck: StuckRun[] };
}

/** Each of a page's runs is read with all its payloads, at once. */
const PAGE = 50;
/** "running" comes twice, for a run that stopped waiting between the two lists. */
const LIVE_STATUSES = ["running", "waiting", "running"] as const;

const optionsSchema = lazy(() => z.strictObject({ models: z.boolean().default(true) }));

/** Those that `resolve` gives are known only once a tenant asks. */
function modelsOf({ options, catalogue }: Core): LanguageModel[] {
  const stages = catalogue.workflows.flatMap(({ definition }) => definition.stages);
  const fallbacks = catalogue.workflows.flatMap(({ definition }) => definition.fallback ?? []);
  const judges = [...stages, ...fallbacks].flatMap(({ checks }) => checks.map(({ judge }) => judge));
  const users = [options, ...stages.flatMap(({ routes, router }) => [...routes, router]), ...judges];
  return [...new Set(users.flatMap((user) => user?.model ?? []))];
}

async function testModel({ services }: Core, model: LanguageModel): Promise<Diagnosis["models"][number]> {
  const test = await testConnection(model, { clock: services.clock });
  const message = test.ok ? `Answered in ${test.latencyMs} ms.` : errorText(services, `${test.code}: ${test.message}`);
  return { provider: model.provider, model: model.modelId, ok: test.ok, message };
}

function findingOf({ services }: Core, check: Promise<string>): Promise<Finding> {
  return check.then(
    (message) => ({ ok: true, message }),
    (error: unknown) => ({
      ok: false,
      message: error instanceof PawlError ? error.message : errorText(services, error),
    }),
  );
}

async function checkPayloads({ core, runId, record, payloads }: Journal): Promise<void> {
  const { run, input, outputs, prompt, reply, candidate, requests = [] } = record.context;
  const stored = await core.store.payloads(runId);
  const needed = [run.request, input, prompt, reply, candidate, ...outputs, ...requests.map(({ subject }) => subject)];
  for (const ref of new Set([...needed, ...Object.keys(stored)])) {
    // Reading it the usual way throws the error that a worker would meet.
    if (ref !== undefined && refOf(run.salt, stored[ref] ?? "") !== ref) await payloads.text(ref);
  }
}

function whyParked({ core, record: { context } }: Journal): RunProblem {
  const { workflow, workflowVersion } = context.run;
  if (core.catalogue.successorOf(context)) return "migration_fails";
  const isClaimed = core.catalogue.workflows.some(
    ({ id, version, definition }) =>
      id === workflow && (version === workflowVersion || definition.options.migrations?.[workflowVersion]),
  );
  return isClaimed ? "changed_stages" : "missing_version";
}

/** Does what a worker would do before it drives the run, in memory: the journal is never committed. */
async function examine(core: Core, { runId, workflow, tenant }: Row & Listing, runs: Diagnosis["runs"]): Promise<void> {
  let journal: Journal | undefined;
  try {
    journal = await Journal.open(core, runId);
    if (!journal || journal.payloadsErased) return;
    await checkPayloads(journal);
    await migrate(journal);
    if (journal.isAhead) runs.migrating += 1;
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    const { code, message } = error;
    const isUnreadable = code === "record_corrupt" || code === "format_too_new";
    const problem = isUnreadable ? code : code === "unknown_workflow" && journal && whyParked(journal);
    if (!problem) throw error;
    runs.stuck.push({
      runId,
      workflow,
      tenant,
      version: journal?.record.context.run.workflowVersion,
      problem,
      message,
    });
  }
}

async function examineAll(core: Core, runs: Diagnosis["runs"]): Promise<void> {
  const seen = new Set<string>();
  for (const status of LIVE_STATUSES) {
    let after: string | undefined;
    do {
      const rows = await core.store.list({ status }, { limit: PAGE, after });
      const fresh = rows.filter(({ runId }) => !seen.has(runId));
      await Promise.all(fresh.map((row) => examine(core, row, runs)));
      for (const { runId } of fresh) seen.add(runId);
      runs.live = seen.size;
      after = rows[PAGE - 1]?.cursor;
    } while (after);
  }
}

export async function diagnose(core: Core, options: DoctorOptions = {}): Promise<Diagnosis> {
  const wanted = checked(optionsSchema(), options, "The doctor's options");
  const runs: Diagnosis["runs"] = { live: 0, migrating: 0, stuck: [] };

  async function checkStore(): Promise<string> {
    // A store that is unsafe to write to can still be read.
    const verifying = core.store.verify();
    const reading = examineAll(core, runs);
    await Promise.allSettled([verifying, reading]);
    const description = await verifying;
    await reading;
    return description;
  }

  const asking = core.options.queue?.missing(["doctor"]).then(() => "It answers.");
  const [store, queue, models] = await Promise.all([
    findingOf(core, checkStore()),
    asking && findingOf(core, asking),
    Promise.all((wanted.models ? modelsOf(core) : []).map((model) => testModel(core, model))),
  ]);
  const ok = runs.stuck.length === 0 && [store, queue, ...models].every((finding) => finding?.ok ?? true);
  return { ok, store, ...(queue && { queue }), models, runs };
}
