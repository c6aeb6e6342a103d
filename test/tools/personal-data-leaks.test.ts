import { inspect } from "node:util";
import { memoryStore, type Store, ToolFailure, tool } from "pawl";
import { reply } from "pawl/testing";
import { afterEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { eachStore } from "../support/stores.ts";
import { manager, openDesk, order, throwing, waitingDesk } from "./desk.ts";

const EMAIL = "mia.holm@example.org";
const PLANTED = [
  EMAIL,
  "+1 212 555 0147",
  "4242 4242 4242 4242",
  "DE89370400440532013000",
  "536-22-8145",
  "203.0.113.77",
];
const ALL = PLANTED.join(" and ");

/** What a logger would print of a value: causes, hidden properties and all. */
function plantedIn(value: unknown): string[] {
  const text = inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null, showHidden: true });
  return [...PLANTED, "mia.holm"].filter((planted) => text.includes(planted));
}

function watchConsole(): unknown[] {
  const lines: unknown[] = [];
  for (const method of ["log", "info", "warn", "error", "debug"] as const)
    vi.spyOn(console, method).mockImplementation((...line) => void lines.push(line));
  return lines;
}

afterEach(() => void vi.restoreAllMocks());

const read = (run: () => unknown) => tool({ input: { type: "object" }, risk: "read", run });

eachStore((open) => {
  test("personal data planted all over a run reaches no event, hook, console line or stored log", async () => {
    const [events, errors, lines] = [[] as unknown[], [] as unknown[], watchConsole()];
    const { harness, support, store, decide, asked, model } = openDesk({
      store: open(),
      script: [
        reply.calls(
          ["echo", { text: ALL, [EMAIL]: [{ card: 4242424242424242 }] }],
          ["crash", {}],
          ["decline", {}],
          [`mail ${EMAIL}`, {}],
        ),
        reply.call("refund", `{"orderId":"${ALL}`),
        reply.call("notify", { text: ALL }),
        reply.call("refund", order(`refused ${ALL}`)),
        reply.call("refund", order(`edited ${ALL}`)),
        reply.httpError(400, { body: { error: { message: ALL } } }),
      ],
      refund: { approval: { evidence: () => ALL }, run: throwing(new Error(`Reset for ${ALL}`)) },
      workflow: {
        context: () => ({ id: `crm ${EMAIL}`, data: ALL }),
        tools: {
          echo: read(() => ({ [EMAIL]: ALL })),
          crash: read(throwing(new Error(ALL))),
          decline: read(throwing(new ToolFailure(ALL))),
          notify: tool({ input: z.object({ text: z.string() }), risk: "external", run: () => "sent" }),
        },
        fallback: { label: "canned", lost: ["answer"], notice: "No answer.", afterWrites: true, run: () => ALL },
      },
      onEvent(event, run) {
        events.push([event, run]);
        if (event.outcome) throw new Error(`Could not export ${ALL}`);
      },
      onError: (error) => void errors.push(error),
    });
    const { runId } = await harness.run(support, ALL, { key: EMAIL, actor: `for ${EMAIL}`, correlationId: ALL });
    const reviewer = { ...manager, id: EMAIL };
    for (const ruling of [
      { decision: "reject", note: ALL },
      { decision: "revise", args: order(ALL) },
      { decision: "approve", note: ALL },
    ] as const) {
      expect(await decide(asked.at(-1)!, { reviewer, ...ruling })).toBe("recorded");
      await harness.wait(runId);
    }
    expect(await decide(asked[0]!, { reviewer, note: ALL })).toBe("already_decided");
    await harness.reconcile(runId, { callId: "c8", happened: true, output: ALL, operator: EMAIL });
    const result = await harness.wait(runId);
    await harness.cancel(runId, { note: ALL });

    // The data did travel through the run, so finding none below means something.
    expect(result).toMatchObject({ status: "degraded", partial: ALL, receipts: [{ reviewer: EMAIL, output: ALL }] });
    expect(plantedIn(model.calls.at(-1)!.text)).toEqual(expect.arrayContaining(PLANTED));
    const [history, log] = [await harness.history(runId), await store.events(runId, 0)];
    expect(events).toHaveLength(history.length);
    expect(errors).toHaveLength(1);
    expect(log.join()).toContain("[email]");

    for (const [place, seen] of Object.entries({ runId, history, log, events, errors, lines })) {
      expect(plantedIn(seen), place).toEqual([]);
      expect(inspect(seen, { depth: null, maxArrayLength: null, maxStringLength: null }), place).not.toContain(
        "4242424242424242",
      );
    }
  });
});

test("without onError, a fault is printed without its personal data", async () => {
  const lines = watchConsole();
  const { run, harness } = openDesk({ onEvent: throwing(new Error(`Could not export ${ALL}`)) });
  await run();
  await harness.close();
  expect(lines.join()).toContain("Could not export");
  expect(plantedIn(lines)).toEqual([]);
});

type Desk = Awaited<ReturnType<typeof waitingDesk>>;

test.each<[string, (desk: Desk) => Promise<unknown>]>([
  ["a run id", ({ harness }) => harness.get(EMAIL)],
  ["a workflow's name", ({ harness }) => harness.run(EMAIL, "Hello")],
  ["a key that is used again", ({ harness, support }) => harness.run(support, ALL, { key: EMAIL })],
  ["a decision's verdict", ({ decide, request }) => decide(request, { decision: ALL as never })],
  ["a decision's keys", ({ decide, request }) => decide(request, { [EMAIL]: true } as never)],
  [
    "an admission check's error",
    ({ deploy }) => deploy({ workflow: { admission: { known: throwing(new Error(ALL)) } } }).run(),
  ],
])("the error thrown over %s does not repeat its personal data", async (_, misuse) => {
  const desk = await waitingDesk({}, { key: EMAIL });
  const error = await misuse(desk).catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect(plantedIn(error)).toEqual([]);
});

test("a store's error does not carry the failed commit's data to the caller", async () => {
  // As ioredis does it: the error holds the command that failed.
  const failing: Store = {
    ...memoryStore(),
    commit: ({ payloads }) => Promise.reject(Object.assign(new Error(`No room for ${EMAIL}`), { command: payloads })),
  };
  const { harness, support } = openDesk({ store: failing });
  const error = await harness.run(support, ALL).catch((thrown: unknown) => thrown);
  expect(error).toMatchObject({ code: "store_unavailable" });
  expect(plantedIn(error)).toEqual([]);
});
