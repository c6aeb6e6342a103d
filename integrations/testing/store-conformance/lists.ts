import assert from "node:assert/strict";
import type { InboxFilter, Listing, RunFilter } from "../../../persistence/ports/store.ts";
import { RUN_STATUSES } from "../../../run/states.ts";
import {
  ALL,
  AWKWARD_NAMES,
  type Cases,
  everyPage,
  requestOf,
  runIds,
  T0,
  times,
  withoutCursors,
  write,
} from "./fixtures.ts";

const pick = <T>(choices: readonly T[], at: number): T => choices[at % choices.length]!;

/** Every way to give, or leave out, each field. */
function everyFilter<Filter>(choices: { [Key in keyof Filter]: Filter[Key][] }): Filter[] {
  return Object.entries<unknown[]>(choices).reduce<object[]>(
    (filters, [key, values]) =>
      filters.flatMap((filter) => [filter, ...values.map((value) => ({ ...filter, [key]: value }))]),
    [{}],
  ) as Filter[];
}

function listingAt(at: number): Listing {
  const status = pick(RUN_STATUSES, at >> 1);
  const [tenant, actor] = [pick(["t1", "t2", undefined], at), pick(["u1", "u2", "u1", undefined, undefined], at)];
  return {
    workflow: pick(["w1", "w2"], at),
    status,
    createdAtMs: T0 + ((at * 37) % 120),
    ...(tenant && { tenant }),
    ...(actor && { actor }),
    ...(status !== "running" && status !== "waiting" && { endedAtMs: T0 + 500 + at }),
  };
}

export const listCases: Cases = {
  async "every combination of filters lists exactly its runs, newest first"(store) {
    const runs = times(120, (at) => ({ runId: `r${at}`, ...listingAt(at) }));
    await Promise.all(
      runs.map(async ({ runId, ...listing }) => {
        await write(store, runId, 1, { listing: { ...listing, status: "running", endedAtMs: undefined } });
        await write(store, runId, 2, { listing });
      }),
    );
    runs.sort((a, b) => b.createdAtMs - a.createdAtMs);
    const choices = { tenant: ["t1", ""], workflow: ["w1"], actor: ["u1"], status: ["running", "failed"] };
    for (const filter of everyFilter<RunFilter>(choices as never)) {
      const expected = runs.filter((run) =>
        Object.entries(filter).every(([key, value]) => (run[key as keyof Listing] ?? "") === value),
      );
      const found = await everyPage(17, (page) => store.list(filter, page));
      assert.deepEqual(withoutCursors(found), expected, JSON.stringify(filter));
    }
  },

  async "runs created in the same millisecond are each listed once"(store) {
    const ids = times(40, (at) => `${pick(["a", "A", "a-", "a_", "-"], at)}${"0".repeat(at / 5)}`);
    await Promise.all(
      ids.map((id, at) =>
        write(store, id, 1, {
          listing: { status: pick(["running", "waiting"], at >> 1), tenant: pick(["t", undefined, "u"], at) },
        }),
      ),
    );
    const whole = runIds(await store.list({}, ALL));
    assert.deepEqual(whole.toSorted(), ids.toSorted());
    for (const limit of [1, 3]) assert.deepEqual(runIds(await everyPage(limit, (page) => store.list({}, page))), whole);
  },

  async "no name is mistaken for another"(store) {
    const fields = ["tenant", "actor", "workflow"] as const;
    const named = AWKWARD_NAMES.flatMap((name, at) => fields.map((field) => ({ runId: `${field}${at}`, field, name })));
    await Promise.all(
      named.map(({ runId, field, name }) =>
        write(store, runId, 1, {
          listing: { [field]: name },
          opened: [requestOf("q", field === "actor" ? name : "other")],
        }),
      ),
    );
    for (const { runId, field, name } of named) {
      const found = await store.list({ [field]: name }, ALL);
      assert.deepEqual(
        found.map((run) => [run.runId, run[field]]),
        [[runId, name]],
      );
      if (field === "tenant") assert.deepEqual(runIds(await store.inbox({ tenant: name }, ALL)), [runId]);
      if (field === "actor") {
        const requests = await store.inbox({ audiences: [name] }, ALL);
        assert.deepEqual(
          requests.map((request) => [request.runId, request.audience]),
          [[runId, name]],
        );
      }
    }
  },

  async "names don't run together"(store) {
    await write(store, "r1", 1, { listing: { tenant: "a:b", workflow: "c" }, opened: [requestOf("q", "c")] });
    await write(store, "r2", 1, { listing: { tenant: "a", workflow: "b:c" }, opened: [requestOf("q", "b:c")] });
    assert.deepEqual(runIds(await store.list({ tenant: "a", workflow: "b:c" }, ALL)), ["r2"]);
    assert.deepEqual(runIds(await store.inbox({ tenant: "a", audiences: ["b:c"] }, ALL)), ["r2"]);
    assert.deepEqual(await store.inbox({ tenant: "r1" }, ALL), []);
    assert.deepEqual(await store.inbox({ runId: "*" }, ALL), []);
  },

  async "every combination of filters gives exactly its requests, oldest first"(store) {
    const runs = times(15, (run) => ({
      runId: `r${run}`,
      tenant: pick(["t1", "t2", undefined], run),
      opened: times(4, (at) => requestOf(`q${at}`, pick(["a", "b", "c"], run + at), T0 + (((run * 4 + at) * 37) % 60))),
    }));
    await Promise.all(runs.map(({ runId, tenant, opened }) => write(store, runId, 1, { listing: { tenant }, opened })));
    const choices = { runId: ["r0", "r2"], tenant: ["t1", ""], audiences: [[], ["a"], ["c", "a", "c", "z"]] };
    for (const filter of everyFilter<InboxFilter>(choices)) {
      const expected = runs
        .filter(({ runId, tenant = "" }) => (filter.runId ?? runId) === runId && (filter.tenant ?? tenant) === tenant)
        .flatMap(({ runId, opened }) => opened.map((entry) => ({ runId, ...entry })))
        .filter(({ audience }) => filter.audiences?.includes(audience) ?? true)
        .sort((a, b) => a.openedAtMs - b.openedAtMs);
      const found = await everyPage(9, (page) => store.inbox(filter, page));
      assert.deepEqual(withoutCursors(found), expected, JSON.stringify(filter));
    }
  },

  async "requests opened together are each listed once"(store) {
    const opened = times(30, (at) => requestOf(`q${at}`, pick(["a", "b"], at)));
    await write(store, "r1", 1, { opened });
    await write(store, "r10", 1, { opened });
    for (const limit of [1, 25]) {
      const found = await everyPage(limit, (page) => store.inbox({ audiences: ["a", "b"] }, page));
      assert.equal(found.length, 60);
      assert.equal(new Set(found.map(({ runId, id }) => `${runId} ${id}`)).size, 60);
    }
  },

  async "a request leaves every inbox when it is closed, and is replaced when opened again"(store) {
    const listing = { tenant: "t" };
    await write(store, "r", 1, { listing, opened: [requestOf("q1"), requestOf("q2")] });
    await write(store, "r", 2, {
      listing,
      closed: [requestOf("q1"), requestOf("absent")],
      opened: [{ ...requestOf("q2"), body: "new" }],
    });
    for (const filter of everyFilter<InboxFilter>({ runId: ["r"], tenant: ["t"], audiences: [["approver"]] })) {
      assert.deepEqual(
        (await store.inbox(filter, ALL)).map(({ id, body }) => [id, body]),
        [["q2", "new"]],
      );
    }
  },

  async "a bad cursor is an invalid argument"(store) {
    await write(store, "r", 1);
    for (const after of ["not a cursor", "", "e30", "\0"]) {
      const page = { limit: 5, after };
      await assert.rejects(store.list({}, page), { code: "invalid_argument" });
      await assert.rejects(store.inbox({}, page), { code: "invalid_argument" });
      await assert.rejects(store.due(T0, page), { code: "invalid_argument" });
    }
  },
};
