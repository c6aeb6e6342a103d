import { describeDefects, parse } from "../../base/schemas/schema.ts";
import { migrateInput } from "../../execution/migrations.ts";
import { NEVER, within } from "../../execution/user-code.ts";
import { isTerminal } from "../../run/states.ts";
import { encodeParsed } from "../../run/stored/parsed-value.ts";
import { parked } from "../catalogue.ts";
import type { WorkingCopy } from "./working-copy.ts";

/** Makes sure that this process can run the run's workflow, by a step to a newer version if need be. */
export async function migrate(copy: WorkingCopy): Promise<void> {
  if (copy.definition || isTerminal(copy.record.state)) return;
  const { env, payloads, record } = copy;
  const { run, input } = record.context;
  const definition = env.catalogue.successorOf(record.context);
  if (!definition || input === undefined) throw parked(record.context);
  const execution = { services: env.services, signal: NEVER, payloads };
  const ifItFails = "Fix the migration; the run is parked and whole.";
  const move = { runId: run.id, from: run.workflowVersion, input, to: definition, ifItFails };
  const migrated = await migrateInput(execution, move, async (source) => {
    const parsed = await within(execution, () => parse(definition.options.input, source));
    if (!parsed.ok) throw new Error(describeDefects(parsed.defects, "input"));
    return payloads.putText(encodeParsed(parsed.value, source));
  });
  const { version: workflowVersion, policy } = definition;
  copy.apply({ type: "run.migrated", workflowVersion, input: migrated, policy, atMs: env.now() });
}
