import type { Command } from "commander";
import type { Harness } from "../../runtime/harness.ts";
import { count, name, shellWord } from "../arguments.ts";
import { globalsOf, withHarness } from "../config.ts";
import { usageError } from "../errors.ts";
import { messageLines } from "../messages.ts";
import { outcomeLines } from "../outcome.ts";
import { dim, type Line, note, print, printJson, table } from "../output.ts";
import { moment, ownerText } from "../wording.ts";

interface Query {
  tenant?: string;
  actor?: string;
  limit: number;
  after?: string;
}

type Options = Query & { newest?: boolean };
type Threads = Awaited<ReturnType<Harness["threads"]["list"]>>;

const HELP = `
A thread belongs to its tenant and actor. To read one, give the same --tenant and --actor that its runs had.

Examples:
  pawl threads --tenant acme
  pawl threads c42 --tenant acme --actor u7`;

function threadLines(threads: Threads): Line[] {
  const owners = (["tenant", "actor"] as const).filter((field) => threads.some((each) => each[field] !== undefined));
  const titles = ["thread", "updated", "started", ...owners];
  const rows = threads.map((thread) => [
    thread.id,
    moment(thread.updatedAt),
    moment(thread.createdAt),
    ...owners.map((field) => thread[field] ?? ""),
  ]);
  return table([titles.map((title) => dim(title.toUpperCase())), ...rows]);
}

async function listThreads({ newest, ...query }: Options, command: Command): Promise<void> {
  if (newest) throw usageError("--newest goes with a thread's id.");
  const threads = await withHarness(command, (harness) => harness.threads.list(query));
  if (globalsOf(command).json) return printJson(threads);
  const last = threads.at(-1);
  if (!last) return note("No threads.");
  print(...threadLines(threads));
  if (threads.length === query.limit) note(dim(`For older threads, add --after=${shellWord(last.cursor)}`));
}

async function showThread(id: string, { newest, ...query }: Options, command: Command): Promise<void> {
  const order = newest ? "newest" : "oldest";
  const { json } = globalsOf(command);
  const { messages, waiting } = await withHarness(command, async (harness) => {
    const messages = await harness.threads.messages(id, { ...query, order });
    const runIds = json ? [] : [...new Set(messages.map(({ runId }) => runId))];
    const runs = await Promise.all(runIds.map((runId) => harness.get(runId)));
    return { messages, waiting: runs.filter(({ status }) => status === "waiting") };
  });
  if (json) return printJson(messages);
  const last = messages.at(-1);
  if (!last && query.after !== undefined) return note("No more messages.");
  if (!last) return note(`No messages in thread ${JSON.stringify(id)}, with ${ownerText(query)}.`);
  for (const message of messages) for (const line of messageLines(message)) print(line);
  for (const run of waiting) print("", ...outcomeLines(run));
  if (messages.length === query.limit) note(dim(`For more, add --after=${shellWord(last.cursor)}`));
}

export function register(program: Command): void {
  program
    .command("threads")
    .description("List threads, the latest updated first, or show the messages of one")
    .argument("[thread]", "the thread's id", name)
    .option("--tenant <id>", "only this tenant's, or the thread's tenant", name)
    .option("--actor <id>", "only this actor's, or the thread's actor", name)
    .option("--newest", "show the newest message first")
    .option("--limit <n>", "how many, up to 1000", count, 20)
    .option("--after <cursor>", "go on from an earlier page")
    .addHelpText("after", HELP)
    .action((id: string | undefined, options: Options, command: Command) =>
      id === undefined ? listThreads(options, command) : showThread(id, options, command),
    );
}
