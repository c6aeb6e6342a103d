import type { Call, RunIdentity } from "./record.ts";

// A fork has the salt of the run that it goes on from, so that it can take over that run's payloads and calls as they
// are. Whatever must differ between two forks of one run follows from a secret of its own instead: idempotency keys,
// tokens, and the ids of attempts, reservations and children.

type Lineage = Pick<RunIdentity, "id" | "salt" | "fork">;

export function secretOf({ salt, fork }: Omit<Lineage, "id">): string {
  return fork?.secret ?? salt;
}

/** The run that this one is a fork of. */
export function originOf({ fork }: Lineage): string | undefined {
  return fork?.origins.at(-1)?.id;
}

/** The run that made a call: this one, or one that it has inherited the call from. */
export function makerOf(run: Lineage, { id }: Pick<Call, "id">): { id: string; secret: string } {
  const origin = run.fork?.origins.find(({ callCount }) => Number(id.slice(1)) <= callCount);
  return origin ?? { id: run.id, secret: secretOf(run) };
}

export function isInherited(run: Lineage, call: Pick<Call, "id">): boolean {
  return makerOf(run, call).id !== run.id;
}

/** How results and requests name a call. One that another run made has that run's id in front. */
export function nameOfCall(run: Lineage, call: Pick<Call, "id">): { callId: string; runId?: string } {
  const { id } = makerOf(run, call);
  return id === run.id ? { callId: call.id } : { callId: `${id}:${call.id}`, runId: id };
}
