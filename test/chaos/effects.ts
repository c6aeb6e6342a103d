import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** Something that the world outside Pawl saw. */
export type Effect = OrderEffect | ChatEffect | ProjectEffect;
export type OrderEffect = { kind: "model"; order: number } | { kind: "write"; order: number; key: string };
/** `turns` are those that a model request held, in its order. */
export type ChatEffect =
  { kind: "request"; chat: number; turns: number[] } | { kind: "payment"; chat: number; runId: string; callId: string };
/** A thought is a model call, and `job` says which of the project's runs it was for. */
export type ProjectEffect = { project: number; runId: string } & (
  | { kind: "thought"; job: string }
  | { kind: "shipment"; callId: string; token: string }
  | { kind: "invoice"; callId: string }
);

/** One small write to a file of this process's own, which a SIGKILL can't undo. */
export function logEffect(dir: string, effect: Effect): void {
  appendFileSync(join(dir, `${process.pid}.log`), `${JSON.stringify(effect)}\n`);
}

export function readEffects(dir: string): Effect[] {
  const lines = readdirSync(dir).flatMap((name) => readFileSync(join(dir, name), "utf8").split("\n").slice(0, -1));
  return lines.map((line) => JSON.parse(line));
}
