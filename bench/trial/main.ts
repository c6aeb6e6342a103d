// npm run trial -- --url http://127.0.0.1:8080/v1
// Puts short tasks to a real model, through Pawl and through the AI SDK alone. The method is in docs/trial.md.

import { appendFileSync, writeFileSync } from "node:fs";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import bars from "cli-progress";
import { Command, InvalidArgumentError, Option } from "commander";
import { testConnection } from "pawl";
import { type Attempt, attempt } from "./attempt.ts";
import { CALL_TIMEOUT_MS, CONTESTANTS, type ContestantName } from "./contestants.ts";
import { reportOf } from "./report.ts";
import { KINDS, type Kind } from "./task.ts";
import { SET_NAMES, type SetName, tasksOf } from "./tasks.ts";

interface Flags {
  url: string;
  model: string;
  key?: string;
  set: SetName;
  kind?: Kind[];
  only?: ContestantName;
  maxTokens: number;
  transcripts?: string;
}

function httpUrl(text: string): string {
  if (URL.canParse(text) && /^https?:$/.test(new URL(text).protocol)) return text;
  throw new InvalidArgumentError("Give an address such as http://127.0.0.1:8080/v1.");
}

function tokenCount(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1 to 999999.");
}

const NAMES = Object.keys(CONTESTANTS) as ContestantName[];

const command = new Command("npm run trial --")
  .description("Puts short tasks to a model, through Pawl and through the AI SDK alone, and scores the answers.")
  .addOption(
    new Option("--url <url>", "an OpenAI-compatible server, such as http://127.0.0.1:8080/v1")
      .env("PAWL_BASE_URL")
      .argParser(httpUrl)
      .makeOptionMandatory(),
  )
  .addOption(new Option("--model <name>", "the model's name there").env("PAWL_MODEL").default("default"))
  .addOption(new Option("--key <key>", "its API key, if it needs one").env("PAWL_API_KEY"))
  .addOption(new Option("--set <name>", "which tasks").choices(SET_NAMES).default("reported"))
  .addOption(new Option("--kind <kinds...>", "only these kinds of task").choices(KINDS))
  .addOption(new Option("--only <contestant>", "only one of the two").choices(NAMES))
  .option("--max-tokens <count>", "the longest reply", tokenCount, 2_048)
  .option("--transcripts <file>", "write every request and reply there, as one JSON line for each attempt")
  .showHelpAfterError("For the options: npm run trial -- --help")
  .parse();
const flags = command.opts<Flags>();

const model = createOpenAICompatible({
  name: "server",
  baseURL: flags.url,
  apiKey: flags.key,
  supportsStructuredOutputs: true,
})(flags.model);
const { host } = new URL(flags.url);

function stop(message: string): never {
  console.error(`\nerror: ${message}`);
  process.exit(1);
}

async function assertReachable(consequence: string): Promise<void> {
  const probe = await testConnection(model, { timeoutMs: CALL_TIMEOUT_MS });
  if (probe.ok) return;
  const advice = "Check that the server is running, and check --url (it usually ends in /v1), --model and --key.";
  stop(`"${flags.model}" at ${host} gave no reply (${probe.code}). ${probe.message}\n${advice} ${consequence}`);
}

function record(write: typeof appendFileSync, text: string): void {
  try {
    if (flags.transcripts) write(flags.transcripts, text);
  } catch (error) {
    stop(`The transcripts can't be written. ${(error as Error).message}`);
  }
}

await assertReachable("No task was run.");
record(writeFileSync, "");

const tasks = tasksOf(flags.set).filter(({ kind }) => flags.kind?.includes(kind) ?? true);
const contestants = flags.only ? [flags.only] : NAMES;
const settings = { temperature: 0, maxOutputTokens: flags.maxTokens };
const attempts: Attempt[] = [];

// Where standard error is not a terminal, this prints a line every 30 seconds.
const progress = new bars.SingleBar(
  {
    format: "{bar} {value}/{total}  {duration_formatted}  {task}",
    barsize: 24,
    linewrap: true,
    noTTYOutput: true,
    notTTYSchedule: 30_000,
  },
  bars.Presets.shades_classic,
);
progress.start(tasks.length, 0, { task: "" });
for (const task of tasks) {
  progress.update({ task: task.id });
  for (const contestant of contestants) {
    const done = await attempt(task, contestant, model, settings);
    attempts.push(done);
    record(appendFileSync, `${JSON.stringify(done)}\n`);
    // A server that has gone away would otherwise show as a long row of honest failures.
    if (done.calls.at(-1)?.error) await assertReachable(`The trial stopped at ${task.id}, and has no figures.`);
  }
  progress.increment();
}
progress.stop();

console.log(`\nThe ${flags.set} set, on "${flags.model}" at ${host}\n\n${reportOf(attempts)}`);
