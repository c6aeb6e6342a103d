import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { startStudio } from "../../visualizer/server.ts";
import { eventStream, startProviderServer } from "../support/provider-server.ts";
import { harness, ledger, openBrowser, PATIENT, refunds, startServer, stopServer, Tab } from "./saas-desk.ts";

const ANVIL = { orderId: "A-100", cents: 4_900 };
const waiting = () => harness.approvals.list({});

test("a refund waits for the tenant's own manager, and only that tenant pays", async () => {
  const { tabOf } = await openBrowser();
  const [customer, neighbour] = [await tabOf("acme-customer"), await tabOf("globex-customer")];
  await customer.sees("Model: scripted");
  const [before, neighbourBefore] = [await customer.credits(), await neighbour.credits()];
  await customer.say("Show my orders");
  await customer.sees("A-100: Anvil, $49.00");
  await customer.askForRefund("A-100");
  await expect.poll(() => customer.credits(), PATIENT).toBeLessThan(before);
  await (await tabOf("globex-manager")).sees("Nothing is waiting");

  const manager = await tabOf("acme-manager");
  await manager.decide("Anvil, bought for $49.00", "Approve");
  await customer.sees("$49.00 for order A-100 is on its way");
  await manager.sees("Nothing is waiting");
  await manager.click("Clear decided");
  await manager.request("A-100").waitFor({ state: "detached" });
  expect([await refunds(), (await ledger.balance("globex")).available]).toEqual([[ANVIL], neighbourBefore]);

  await neighbour.page.goto(customer.page.url().replace("acme", "globex"));
  await neighbour.say("Show my orders");
  await neighbour.sees("G-200: Hammock");
  await neighbour.page.reload();
  await neighbour.sees("G-200: Hammock");
  expect(await neighbour.page.getByRole("main").innerText()).not.toContain("A-100");
});

test("asking for news, or asking again, during a wait gives one request and one refund", async () => {
  const { tabOf } = await openBrowser();
  const customer = await tabOf("acme-customer");
  await customer.askForRefund("A-100");
  await customer.say("Any news?");
  await customer.sees("A manager has yet to look");
  await customer.say("Refund A-100, please!");
  await customer.card("Already asked for", "A-100").waitFor();
  await customer.photograph("waiting");
  expect(await waiting()).toHaveLength(1);

  const manager = await tabOf("acme-manager");
  await manager.decide("A-100", "Approve");
  await customer.card("Refunded", "$49.00").waitFor();
  await customer.sees("$49.00 for order A-100 is on its way");
  await customer.say("Any news?");
  await customer.page.getByText("$49.00 for order A-100 is on its way").nth(1).waitFor();
  expect([await refunds(), await waiting()]).toEqual([[ANVIL], []]);

  await customer.click("New chat");
  await customer.card("Refunded", "$49.00").waitFor({ state: "detached" });
  await customer.say("Refund A-100");
  await customer.card("Already asked for", "A-100").waitFor();
  expect([await refunds(), await waiting()]).toEqual([[ANVIL], []]);
});

test("a double click on Approve, with two requests waiting, refunds one", async () => {
  const { tabOf } = await openBrowser();
  const customer = await tabOf("acme-customer");
  for (const orderId of ["A-100", "A-101", "A-102"]) await customer.askForRefund(orderId);
  const manager = await tabOf("acme-manager");
  const approveOf = (orderId: string) => manager.request(orderId).getByRole("button", { name: "Approve" });

  // The slowest double click: the page has heard the server's new list before the second half.
  await approveOf("A-100").click();
  await manager.sees("2 waiting");
  await manager.page.mouse.down({ clickCount: 2 });
  await manager.page.mouse.up({ clickCount: 2 });
  await customer.card("Refunded", "A-100").waitFor();
  await manager.photograph("inbox");
  expect(await approveOf("A-101").isEnabled()).toBe(true);

  await approveOf("A-101").dblclick();
  await customer.card("Refunded", "A-101").waitFor();
  expect(await manager.page.getByRole("status").allInnerTexts()).toEqual(["Approved", "Approved", ""]);
  expect([(await refunds()).length, await waiting()]).toMatchObject([2, [{ args: { orderId: "A-102" } }]]);
});

test("a customer is told of their refund although credit runs out after its approval", async () => {
  const { tabOf } = await openBrowser();
  const customer = await tabOf("globex-customer");
  await customer.askForRefund("G-200");
  await expect.poll(async () => (await ledger.balance("globex")).held, PATIENT).toBe(0);
  const { available } = await ledger.balance("globex");
  const attempt = { id: "elsewhere", runId: "elsewhere", workflow: "support", provider: "any", model: "any" };
  await ledger.settle({ ...attempt, tenant: "globex", usage: { inputTokens: available, outputTokens: 0 } });
  onTestFinished(() => ledger.grant("globex", available, { id: "top-up" }));

  await (await tabOf("globex-manager")).decide("G-200", "Approve");
  for (const _ of ["as it happens", "from the server"]) {
    await customer.sees("too little credit");
    await customer.card("Refunded", "$75.00 for order G-200").waitFor();
    await customer.photograph("no-credit");
    await customer.page.reload();
  }
  expect(await refunds()).toEqual([{ orderId: "G-200", cents: 7_500 }]);
});

test("arguments that were revised in the studio show the true amount", async () => {
  const { context, tabOf } = await openBrowser();
  const [customer, manager] = [await tabOf("acme-customer"), await tabOf("acme-manager")];
  await customer.askForRefund("A-100");
  await manager.sees("Refund $49.00");
  const server = await startStudio(harness, { reviewer: { id: "acme-manager", roles: ["manager"], tenant: "acme" } });
  onTestFinished(() => server.close());
  const studio = new Tab(await context.newPage());
  await studio.page.goto(server.url);
  await studio.click("Inbox");
  await studio.page.locator(".requests a").click();
  await studio.page.getByText("Revise with other arguments").click();
  await studio.page.getByLabel("Other arguments").fill('{ "orderId": "A-100", "cents": 1250 }');
  await studio.click("Revise");

  await customer.card("Waiting for a manager", "$12.50 for order A-100").waitFor();
  await manager.request("Refund $49.00").getByText("No longer waiting").waitFor();
  await manager.decide("Refund $12.50", "Approve");
  await customer.card("Refunded", "$12.50 for order A-100").waitFor();
  await customer.sees("$12.50 for order A-100 is on its way");
  expect(await customer.page.getByLabel("Messages").innerText()).not.toMatch(/\$49|NaN|undefined/);
  expect(await refunds()).toEqual([{ orderId: "A-100", cents: 1_250 }]);
});

test("a rejection's note reaches the customer, and markup from anyone is shown as text", async () => {
  const { tabOf } = await openBrowser();
  const [customer, manager] = [await tabOf("acme-customer"), await tabOf("acme-manager")];
  const markup = '<img src=x onerror="document.title=1"><b>bold</b>';
  await customer.say(markup);
  await customer.sees(`You wrote: ${markup}`);
  await customer.page.getByRole("link", { name: markup }).waitFor();
  await customer.askForRefund("A-101");
  await manager.request("A-101").getByLabel("Note").fill("They have been <b>worn</b>.");
  await manager.decide("A-101", "Reject");
  await customer.card("Not refunded", "They have been <b>worn</b>.").waitFor();
  await customer.sees("did not go through");
  expect([await customer.page.locator("main img, main b").count(), await refunds()]).toEqual([0, []]);
  expect((await customer.page.reload())?.headers()["content-security-policy"]).toContain("default-src 'self'");
});

test("a customer and a manager in two tabs stay who they are", async () => {
  const { tabOf } = await openBrowser();
  const [customer, manager] = [await tabOf("acme-customer"), await tabOf("acme-customer")];
  await manager.click("acme-manager");
  await manager.sees("Nothing is waiting");
  await customer.askForRefund("A-100");
  await Promise.all([customer.page.reload(), manager.page.reload()]);
  await customer.card("Waiting for a manager", "A-100").waitFor();
  await manager.sees("Asked by acme-customer");
});

test("chats outlast their tab and the server, and a fault clears itself", async () => {
  const { tabOf } = await openBrowser();
  const closed = await tabOf("acme-customer");
  await closed.askForRefund("A-100");
  await closed.click("New chat");
  await closed.card("Waiting for a manager", "A-100").waitFor({ state: "detached" });
  await closed.say("Hello");
  await closed.sees("You wrote: Hello");
  await closed.page.close();

  const [customer, manager] = [await tabOf("acme-customer"), await tabOf("acme-manager")];
  await customer.click("Refund A-100");
  await customer.card("Waiting for a manager", "A-100").waitFor();
  const titles = () => customer.page.getByLabel("Your chats").getByRole("link").allInnerTexts();
  await expect.poll(titles, PATIENT).toEqual(["Hello", "Refund A-100"]);
  await manager.sees("1 waiting");

  await stopServer();
  await manager.decide("A-100", "Approve");
  await manager.request("A-100").getByText("can't be reached").waitFor();
  await customer.page.getByRole("alert").waitFor();
  await startServer();
  await manager.decide("A-100", "Approve");
  await customer.card("Refunded", "A-100").waitFor();
  for (const { page } of [customer, manager]) await page.getByText("can't be reached").waitFor({ state: "detached" });
  expect(await refunds()).toEqual([ANVIL]);
});

test("what is written offline is sent later, in order and once, also from a chat that was left", async () => {
  const { context, tabOf } = await openBrowser();
  const customer = await tabOf("acme-customer");
  await customer.say("One");
  await customer.page.getByRole("link", { name: "One" }).waitFor();
  await customer.sees("You wrote: One");

  await context.setOffline(true);
  for (const text of ["Two", "Three"]) await customer.say(text);
  await customer.page.getByText("Not sent yet").nth(1).waitFor();
  await customer.photograph("offline");
  await customer.click("New chat");
  await customer.page.getByText("You wrote: One").waitFor({ state: "detached" });
  await context.setOffline(false);

  await expect.poll(async () => (await harness.runs.list({ status: "accepted" })).length, PATIENT).toBe(3);
  await customer.click("One");
  await customer.sees("You wrote: Three");
  await customer.page.getByRole("alert").waitFor({ state: "detached" });
  expect(await customer.lines()).toEqual(["One", "Two", "Three"].flatMap((text) => [text, `You wrote: ${text}`]));
});

test("what is written offline outlasts its tab, and is sent by nobody else", async () => {
  const { context, tabOf } = await openBrowser();
  const closed = await tabOf("acme-customer");
  await closed.say("One");
  await closed.sees("You wrote: One");
  await context.setOffline(true);
  await closed.say("Two");
  await closed.sees("Not sent yet");
  await closed.click("New chat");
  await closed.page.getByText("You wrote: One").waitFor({ state: "detached" });
  await closed.say("Refund A-100");
  await closed.sees("Not sent yet");
  await closed.page.close();
  await context.setOffline(false);

  const neighbour = await tabOf("globex-customer");
  await neighbour.say("Hello");
  await neighbour.sees("You wrote: Hello");
  expect(await harness.runs.list({})).toHaveLength(2);

  const customer = await tabOf("acme-customer");
  await customer.click("Refund A-100");
  await customer.card("Waiting for a manager", "A-100").waitFor();
  await customer.click("One");
  await customer.sees("You wrote: Two");
  expect(await customer.lines()).toEqual(["One", "You wrote: One", "Two", "You wrote: Two"]);
  expect([(await harness.runs.list({})).length, await customer.page.evaluate("localStorage.length")]).toEqual([4, 0]);
});

test("six waiting refunds hang nothing, in a narrow window", async () => {
  const { tabOf } = await openBrowser();
  const orderIds = ["A-100", "A-101", "A-102", "A-103", "A-104", "A-105"];
  const customer = await tabOf("acme-customer");
  await customer.page.setViewportSize({ width: 360, height: 680 });
  for (const orderId of orderIds) await customer.askForRefund(orderId);
  await customer.page.reload();
  await customer.card("Waiting for a manager", "A-105").waitFor();
  await customer.say("Hello");
  await customer.sees("You wrote: Hello");

  const manager = await tabOf("acme-manager");
  await manager.page.setViewportSize({ width: 360, height: 680 });
  for (const orderId of orderIds) await manager.decide(orderId, "Approve");
  for (const orderId of orderIds) await customer.sees(`for order ${orderId} is on its way`);
  expect(await refunds()).toHaveLength(6);
  for (const [name, tab] of Object.entries({ customer, manager })) {
    await tab.photograph(`narrow-${name}`);
    expect(await tab.page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  }
});

test("EventSource stops reconnecting once a stream has ended", async () => {
  const { page } = await (await openBrowser()).tabOf("globex-customer");
  await page.setExtraHTTPHeaders({ "x-demo-account": "globex-customer" });
  const results = await page.evaluate(`(async () => {
    const post = { method: "POST", headers: { "content-type": "application/json" } };
    const body = JSON.stringify({ input: [{ role: "user", content: "Hi" }] });
    const { runId } = await (await fetch("/api/pawl/workflows/support/runs", { ...post, body })).json();
    const source = new EventSource("/api/pawl/runs/" + runId + "/stream");
    let results = 0;
    source.addEventListener("result", () => results++);
    await new Promise((done) => (source.onerror = () => source.readyState === EventSource.CLOSED && done()));
    return results;
  })()`);
  expect(results).toBe(1);
});

test("through a real provider package, a note, revised arguments and a broken reply end with the right words", async () => {
  const chunk = (delta: object, finish_reason?: string) => ({ id: "r", choices: [{ index: 0, delta, finish_reason }] });
  const says = (content: string) => eventStream([chunk({ content }), chunk({}, "stop"), "[DONE]"]);
  const refundOf = (args: object) => {
    const call = { index: 0, id: "call_1", function: { name: "refund", arguments: JSON.stringify(args) } };
    return eventStream([chunk({ tool_calls: [call] }), chunk({}, "tool_calls"), "[DONE]"]);
  };
  const replies = [
    refundOf({ orderId: "A-101", cents: 12_000 }),
    says("I have refunded the skates."),
    refundOf(ANVIL),
    says("The anvil is settled."),
    eventStream([chunk({ content: "You owe 10" })], "stall"),
  ];
  const provider = await startProviderServer((_, index) => replies[index] ?? says("Your total is 105."));
  onTestFinished(provider.stop);
  // The stand-in has no way to break a reply on cue, so this keeps the connection of its latest request.
  let connection: Socket | undefined;
  const keepConnection = (message: unknown) => {
    const { socket } = message as { socket: Socket };
    if (socket.localPort === Number(new URL(provider.baseURL).port)) connection = socket;
  };
  subscribe("http.server.request.start", keepConnection);
  onTestFinished(() => void unsubscribe("http.server.request.start", keepConnection));
  const { tabOf } = await openBrowser(provider.baseURL);
  const [customer, manager] = [await tabOf("acme-customer"), await tabOf("acme-manager")];

  await customer.askForRefund("A-101");
  await manager.request("A-101").getByLabel("Note").fill("They have been worn.");
  await manager.decide("A-101", "Reject");
  await customer.sees("I have refunded the skates.");
  await customer.card("Not refunded", "They have been worn.").waitFor();

  await customer.askForRefund("A-100");
  const [request] = await waiting();
  await manager.page.request.post(new URL(`/api/pawl/approvals/${request!.id}/decision`, manager.page.url()).href, {
    headers: { "x-demo-account": "acme-manager" },
    data: { digest: request!.digest, decision: "revise", args: { ...ANVIL, cents: 1_250 } },
    failOnStatusCode: true,
  });
  await manager.decide("Refund $12.50", "Approve");
  await customer.sees("The anvil is settled.");
  await customer.card("Refunded", "$12.50 for order A-100").waitFor();

  await customer.say("What do I owe?");
  await customer.sees("You owe 10");
  // The provider's connection breaks, now that the page has shown its words.
  connection?.destroy();
  await customer.sees("Your total is 105.");
  await customer.photograph("provider");
  expect(await customer.page.getByLabel("Messages").innerText()).not.toMatch(/You owe|disregard|\$49/);
  expect(await refunds()).toEqual([{ ...ANVIL, cents: 1_250 }]);
});
