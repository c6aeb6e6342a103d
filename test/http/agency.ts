import { asTool, tool, workflow } from "pawl";
import { chatInput } from "pawl/http";
import { manualClock, reply, type Script, scriptedModel } from "pawl/testing";
import { z } from "zod";
import { site } from "./site.ts";

export const HOUR = 3_600_000;
export const EMAIL = "ada@example.com";

/**
 * Follows the user's last order, one step for each reply. "locate + helper(close; refund); pay" is two steps, and the
 * first has two calls. Then it reports what its last calls gave.
 */
const orderly: Script = ({ prompt }) => {
  const at = prompt.findLastIndex((message) => message.role === "user" && JSON.stringify(message).includes("do: "));
  const order = /do: ([^"\\]*)/.exec(JSON.stringify(prompt[at] ?? ""))?.[1] ?? "";
  const results = prompt.slice(at).filter(({ role }) => role === "tool");
  const step = split(order, ";")[results.length];
  if (!step)
    return `Finished: ${JSON.stringify((results.at(-1)?.content as any)?.map((part: any) => part.output.value) ?? [])}`;
  return reply.calls(
    ...split(step, "+").map((call): [string, unknown] => {
      const [, name = "", inner] = /^(\w+)(?:\((.*)\))?$/.exec(call) ?? [];
      return [name, name.endsWith("helper") ? { task: `do: ${inner ?? ""}` } : { about: inner ?? EMAIL }];
    }),
  );
};

/** Only outside brackets. */
function split(text: string, mark: string): string[] {
  const pieces = [""];
  let depth = 0;
  for (const letter of text) {
    depth += Number(letter === "(") - Number(letter === ")");
    if (letter === mark && depth === 0) pieces.push("");
    else pieces[pieces.length - 1] += letter;
  }
  return pieces.map((piece) => piece.trim()).filter(Boolean);
}

type Options = NonNullable<Parameters<typeof site>[0]> & { listsHelper?: boolean };

/** The site for long work. "support" and "chat" can start "helper", and that "subhelper". All have the same tools. */
export async function agency({ listsHelper, ...options }: Options = {}) {
  const tokens: string[] = [];
  const effects: string[] = [];
  const input = z.object({ about: z.string() });
  const deferred = { expiresInMs: HOUR };
  const submit = (_: unknown, { token }: { token: string }) => void tokens.push(token);
  const effect = (name: string) => () => (effects.push(name), "internal-ledger");
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const tools = {
    slow: tool({ input, risk: "read", run: () => released }),
    locate: tool({ input, output: z.object({ city: z.string() }), risk: "read", deferred }),
    sign: tool({ input, output: z.string(), risk: "write", approval: { by: "requester" }, deferred }),
    stamp: tool({ input, output: z.string(), risk: "write", approval: { role: "manager" }, deferred }),
    render: tool({ input, output: z.object({ url: z.string() }), risk: "read", deferred, run: submit }),
    ship: tool({ input, risk: "write", approval: { auto: { when: () => true } }, deferred, run: submit }),
    close: tool({ input, risk: "write", approval: { by: "requester" }, run: effect("close") }),
    refund: tool({ input, risk: "write", approval: { role: "manager" }, run: effect("refund") }),
  };
  const child = (id: string, more: object) =>
    workflow({
      id,
      input: z.object({ task: z.string() }),
      prompt: ({ task }) => task.replace(/^do: vague\d?;?/, "do: "),
      requires: {
        order: ({ task }, { answers }) =>
          !task.startsWith("do: vague") || answers.length > 0 || `Which order for ${task.slice(4, 10)}?`,
      },
      tools: { ...tools, ...more },
      stream: true,
    });
  const helper = child("helper", { subhelper: asTool(child("subhelper", {}), { description: "Helps." }) });
  const shared = {
    tools: { ...tools, helper: asTool(helper, { description: "Helps." }) },
    budget: { modelCalls: 60, toolCalls: 60, approvals: 30, tokens: 5_000_000 },
    ...options.workflow,
  };
  const workflows = [
    workflow({ id: "support", input: z.string(), prompt: (text) => text, ...shared }),
    workflow({ id: "chat", input: chatInput, prompt: (messages) => messages, ...shared }),
    ...(listsHelper ? [helper] : []),
  ];
  const [clock, model] = [manualClock(), scriptedModel(orderly)];
  const shop = await site({ ...options, harness: { workflows, model, clock, ...options.harness } });

  async function managerDecides(ruling: object = { decision: "approve" }) {
    const [{ id, digest, runId, ancestors }] = (await shop.send("manager", "/approvals")).body.approvals;
    const { status } = await shop.send("manager", `/approvals/${id}/decision`, { digest, ...ruling });
    await shop.harness.wait(ancestors?.[0].runId ?? runId);
    return status;
  }
  const complete = (body: unknown, headers?: Record<string, string>) =>
    shop.send("nobody", "/completions", body, headers);
  return { ...shop, clock, model, release, tokens, effects, managerDecides, complete };
}
