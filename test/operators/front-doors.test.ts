import { describe, expect, test } from "vitest";
import { usageLines } from "../../cli/commands/usage/table.ts";
import { NO_SPEND } from "../../runtime/api/reports/spend.ts";
import { inProcess } from "../cli/in-process.ts";
import { fixtureHarness } from "../cli/fixture.ts";
import { LOGINS, site } from "../http/site.ts";

describe("the command line", () => {
  test("usage gives a table or JSON, and refuses what it can't read", async () => {
    const { pawl } = inProcess();
    expect((await pawl("usage")).stderr).toBe("No model calls.\n");
    const { usage } = (await pawl("run", "echo", "hello", "--tenant", "acme", "--json")).json;
    await pawl("run", "chat", "hello");
    expect((await pawl("usage", "--by", "tenant,workflow")).stdout).toMatch(
      /^TENANT +WORKFLOW +CALLS +TOKENS IN +TOKENS OUT\n\(none\) +chat +1 .*\nacme +echo +1 .*\nTotal +2 .*\n$/,
    );
    expect((await pawl("usage", "--tenant", "acme", "--since", "2020-01-01", "--json")).json).toMatchObject({
      groups: [{ model: "scripted/scripted", modelCalls: 1, inputTokens: usage.inputTokens }],
      unreadable: 0,
    });
    expect((await pawl("usage", "--until", "2020-01-01", "--json")).json.total.modelCalls).toBe(0);
    for (const bad of ["--by=actor", "--since=yesterday", "--tenant="]) expect((await pawl("usage", bad)).code).toBe(2);
  });

  test.each(["usage", "runs"])("%s refuses a span with no time in it", async (command) => {
    const { code, stderr } = await inProcess().pawl(command, "--since", "2030-01-01", "--until", "2030-01-01");
    expect([code, stderr]).toEqual([2, expect.stringContaining("--until must be later than --since")]);
  });

  test("a tenant's name can't write to the terminal", async () => {
    const { pawl } = inProcess();
    await pawl("run", "echo", "hello", "--tenant", "a\u001b[2J\nTotal");
    expect((await pawl("usage", "--by", "tenant")).stdout).toContain("\na\\u001b[2J\\nTotal ");
  });

  test("usage shows list prices in dollars, and only the kinds of token that were used", () => {
    const total = { ...NO_SPEND, modelCalls: 2, inputTokens: 12_000, cacheReadTokens: 9_000, cost: 32_500 };
    const lines = usageLines({ total, groups: [{ ...total, model: "m" }], unreadable: 0 }, ["model"], "microUsd");
    const cells = lines.map((line) =>
      [line]
        .flat()
        .map((part: any) => (part.text ?? part).trim())
        .filter(Boolean),
    );
    expect(cells.slice(0, 2)).toEqual([
      ["MODEL", "CALLS", "TOKENS IN", "FROM CACHE", "TOKENS OUT", "COST"],
      ["m", "2", "12,000", "9,000", "0", "$0.0325"],
    ]);
  });

  test("runs are found by time and correlation id, and the inbox is counted", async () => {
    const { pawl, path } = inProcess();
    const harness = fixtureHarness(path("."));
    const { runId } = await harness.run("support", "A1", { correlationId: "ticket-7" });
    await harness.run("support", "A2");
    await harness.close();
    expect((await pawl("runs", "--correlation-id", "ticket-7", "--json")).json).toMatchObject([{ runId }]);
    expect((await pawl("runs", "--since", "2020-01-01", "--json")).json).toHaveLength(2);
    expect((await pawl("runs", "--until", "2020-01-01")).stderr).toBe("No runs.\n");
    expect((await pawl("approvals", "--summary")).stdout).toMatch(new RegExp(`\nsupport +2 +.* UTC +${runId}.1\n$`));
    expect((await pawl("approvals", "--summary", "--role", "editor", "--json")).json).toEqual([]);
    expect((await pawl("approvals", "--summary", "--run", runId)).code).toBe(2);
  });
});

describe("HTTP", () => {
  test("runs are found by time and correlation id, among the caller's own", async () => {
    const { harness, send } = await site();
    const { runId } = await harness.run("support", "Hi", { ...LOGINS.user, correlationId: "ticket-7" });
    await harness.run("support", "Hi", { ...LOGINS.colleague, correlationId: "ticket-7" });
    await harness.run("support", "Hi", LOGINS.user);
    expect((await send("user", "/runs?correlationId=ticket-7&since=2020-01-01")).body.runs).toMatchObject([{ runId }]);
    expect((await send("user", "/runs?until=2020-01-01T00:00:00Z")).body.runs).toEqual([]);
    expect((await send("user", "/runs?since=yesterday")).status).toBe(400);
    expect((await send("user", "/runs?since=2030-01-02&until=2030-01-01")).status).toBe(400);
    expect((await send("outsider", "/runs?correlationId=ticket-7")).body.runs).toEqual([]);
    expect((await send("user", "/openapi.json")).text).toContain("correlationId");
  });

  test("the inbox's summary leaves out other tenants and hidden workflows", async () => {
    const { harness, send, run } = await site({ handler: { workflows: ["support"] } });
    const { runId } = await run("please refund");
    await harness.run("chat", [{ role: "user", content: "please refund" }], LOGINS.user);
    expect(await harness.approvals.summary()).toHaveLength(2);
    expect((await send("manager", "/approvals/summary")).body).toMatchObject({
      workflows: [{ workflow: "support", open: 1, oldest: { runId } }],
    });
    for (const login of ["user", "outsider"])
      expect((await send(login, "/approvals/summary")).body).toEqual({ workflows: [] });
  });

  test("a run's input is shown from the detail audit on", async () => {
    const { send, run } = await site();
    const { runId } = await run("Hello");
    expect((await send("user", `/runs/${runId}`)).body).not.toHaveProperty("input");
    expect((await send("admin", `/runs/${runId}`)).body.input).toBe("Hello");
  });
});
