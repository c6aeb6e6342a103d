import { z } from "zod";
import { lazy } from "../../base/lazy.ts";
import { type ToolOutput, textOfOutput } from "../../base/model.ts";
import { headOf, RECALL_TOOL } from "../../run/conversation/cuts.ts";
import { type RegisteredTool, registerAll } from "../../tools/registry.ts";
import { ToolFailure } from "../../tools/tool.ts";
import { withNotice } from "../calls/outputs.ts";
import { transcriptOf } from "../conversation/transcript.ts";
import type { Execution } from "../execution.ts";
import { earlierIn } from "../thread/opening.ts";

// The tool with which a model reads again what a compaction left out. It is offered from the first compaction on,
// which is a break anyway. Its output only says which part was read, and the text goes to the model alone: an audit
// copy of the text would get past the redactors of the tool that first gave it.

const PAGE_CHARACTERS = 8_000;

const inputSchema = lazy(() =>
  z.object({
    id: z.string(),
    offset: z.int().min(0).default(0).describe("The number of the character to begin at."),
    length: z
      .int()
      .min(1)
      .max(4 * PAGE_CHARACTERS)
      .default(PAGE_CHARACTERS),
  }),
);

type Wanted = z.infer<ReturnType<typeof inputSchema>>;

const registered = lazy(async () => {
  const description = "Reads a part of this conversation that was cut or left out to make room.";
  const [tool] = await registerAll(
    { [RECALL_TOOL]: { description, input: inputSchema(), risk: "read", run() {} } },
    {},
    false,
  );
  return tool as RegisteredTool;
});

async function originalOf(execution: Execution, id: string): Promise<ToolOutput> {
  const { last = "", feedback } = execution.context.conversation ?? {};
  const { lists } = await transcriptOf(execution.payloads, last, feedback, earlierIn(execution));
  const original = lists.run.originals.get(id) ?? lists.thread.originals.get(id);
  if (!original) throw new ToolFailure("Nothing that was left out has this id.");
  return original;
}

function pageOf(original: ToolOutput, { offset, length }: Wanted): ToolOutput {
  const text = textOfOutput(original);
  // Its files can be seen only in the whole. The note also makes it a payload of its own, which can be erased alone.
  if (offset === 0 && text.length <= length) return withNotice(original, "[This is all of it.]");
  const page = headOf(text.slice(offset), length);
  const end = offset + page.length;
  const more = end < text.length ? `It goes on at offset ${end}, of ${text.length}.` : "This is the end of it.";
  return { type: "text", value: `${page}\n[${more}]` };
}

async function hasCuts({ context, thread }: Execution): Promise<boolean> {
  const { conversation, compaction } = context;
  if (conversation?.isCut || compaction?.due) return true;
  const read = await thread?.();
  return read !== undefined && (read.log.cutAt ?? Infinity) < read.baseOf(context);
}

/** None until something has been left out. */
export async function recallTools(execution: Execution): Promise<RegisteredTool[]> {
  if (!(await hasCuts(execution))) return [];
  const tool: RegisteredTool = {
    ...(await registered()),
    async run(args) {
      const { id, offset } = args as Wanted;
      return { id, offset, characters: textOfOutput(await originalOf(execution, id)).length };
    },
    show: async (args) => pageOf(await originalOf(execution, (args as Wanted).id), args as Wanted),
  };
  return [tool];
}
