import type { ScriptedCall } from "pawl/testing";
import type { Attempt, Case } from "../cases.ts";
import type { World } from "../world.ts";

// Looks at each request of a tree as its provider gets it.

export const isSummary = ({ text }: ScriptedCall): boolean => text.startsWith("The next message is the record of");

const idsIn = (message: ScriptedCall["prompt"][number] | undefined, type: string): string =>
  Array.isArray(message?.content)
    ? message.content.flatMap((part) => (part.type === type ? (part.toolCallId as string) : [])).join()
    : "";

/** Providers refuse a call without its result, and a result without its call. */
function isPaired({ prompt }: ScriptedCall): boolean {
  return [...prompt, undefined].every(
    (message, at) => idsIn(message, "tool-result") === idsIn(prompt[at - 1], "tool-call"),
  );
}

/** The model gives each job that it hands out a number of its own. A fallback's child has its parent's input. */
function checkJob(world: World, subject: Case, { prompt }: ScriptedCall): void {
  if (!subject.parent || subject.isFallback) return;
  const [job] = /job-\d+/.exec(JSON.stringify(prompt.find(({ role }) => role === "user"))) ?? [];
  world.check("compaction", job && job === (subject.job ?? job), `a request of ${subject.key} has lost its task`);
  subject.job = job;
  const other = world.cases.all.find((each) => each !== subject && each.job === job);
  world.check("tree", !job || !other, `${subject.key} and ${other?.key} were both started for one call`);
}

export function checkRequest(world: World, subject: Case, attempt: Attempt, call: ScriptedCall): void {
  const { key } = subject;
  attempt.isSummary = isSummary(call);
  if (attempt.isSummary) return world.count("summary asked for");
  world.check("compaction", isPaired(call), `a request of ${key} has a call and a result that are not paired`);
  checkJob(world, subject, call);

  const hasSummary = call.text.includes("left out here to make room");
  if (hasSummary) world.count("request with a summary");
  if (call.text.includes("[Cut after")) world.count("request with a stub");
  if (attempt.outlook && !hasSummary) subject.chat?.checkRequest(subject, attempt.outlook, call.prompt);

  attempt.steers = [...subject.steers.keys()].filter((text) => call.text.includes(text));
  const lost = attempt.follows?.steers?.find((text) => !call.text.includes(text));
  world.check("compaction", !lost, `a request of ${key} has lost ${lost}`);
  if (hasSummary && attempt.steers.length > 0) world.count("request with a summary and a message");
  for (const text of attempt.steers)
    world.check("steering", subject.steers.get(text) !== "too_late", `${key} was sent a message that was too late`);
}
