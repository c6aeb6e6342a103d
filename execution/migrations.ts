import { PawlError } from "../base/errors.ts";
import type { Ref } from "../run/record.ts";
import type { Definition } from "../workflow/definition.ts";
import type { Execution } from "./execution.ts";
import { errorText, within } from "./user-code.ts";

interface Move {
  runId: string;
  /** The version that the input was parsed by. */
  from: number;
  input: Ref;
  to: Definition;
  /** Ends the error's message: what became of the run, the fork or the replay. */
  ifItFails: string;
}

/** Whether this version of a workflow takes over the inputs of another. */
export function migratesFrom({ version, options }: Definition, from: number): boolean {
  return version !== from && options.migrations?.[from] !== undefined;
}

/**
 * Runs an input through the migration that `migratesFrom` has found, and hands the new input to `keep`. A new input that
 * `keep` throws on, as one that is invalid or can't be stored, is the migration's fault too.
 */
export async function migrateInput(
  execution: Pick<Execution, "services" | "signal" | "payloads">,
  { runId, from, input, to, ifItFails }: Move,
  keep: (migrated: unknown) => Ref | Promise<Ref> = (migrated) => execution.payloads.put(migrated),
): Promise<Ref> {
  const old = await execution.payloads.get(input);
  try {
    return await keep(await within(execution, () => to.options.migrations?.[from]?.(old as never)));
  } catch (error) {
    const failure = `Run ${runId} could not be migrated to version ${to.version}: ${errorText(execution.services, error)}`;
    throw new PawlError("unknown_workflow", `${failure} ${ifItFails}`);
  }
}
