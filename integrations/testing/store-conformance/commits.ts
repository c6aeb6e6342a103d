import assert from "node:assert/strict";
import { MAX_IGNORED_EVENTS, MAX_PAYLOAD_BYTES } from "../../../base/limits.ts";
import { REMEMBERED_COMMITS } from "../../../persistence/ports/store.ts";
import { ALL, AWKWARD_TEXTS, type Cases, commitOf, requestOf, runIds, T0, times, write } from "./fixtures.ts";

export const commitCases: Cases = {
  async "an empty store is fit to use, and has nothing"(store) {
    assert.match(await store.verify(), /\w/);
    assert.equal(await store.load("r"), undefined);
    assert.deepEqual({ ...(await store.payloads("r")) }, {});
    const lists = [
      store.events("r", 0),
      store.text("r", 0),
      store.due(T0, ALL),
      store.list({}, ALL),
      store.inbox({}, ALL),
    ];
    assert.deepEqual(await Promise.all([...lists, store.ended("run", T0, 10)]), [[], [], [], [], [], []]);
  },

  async "each commit replaces the record and adds to the log and the payloads"(store) {
    const lease = { holder: "h", untilMs: T0 + 5 };
    await write(store, "r", 1, { payloads: [["a", "A"]], lease });
    assert.deepEqual(await store.load("r"), {
      version: 1,
      record: "record 1",
      lease,
      ignored: 0,
      payloadsErased: false,
    });
    await write(store, "r", 2, {
      payloads: [
        ["a", "A"],
        ["b", "B"],
      ],
      durable: true,
    });
    assert.deepEqual(await store.load("r"), {
      version: 2,
      record: "record 2",
      lease: null,
      ignored: 0,
      payloadsErased: false,
    });
    assert.deepEqual(await store.events("r", 0), ["events 1", "events 2"]);
    assert.deepEqual(await store.events("r", 1), ["events 2"]);
    assert.deepEqual(await store.events("r", 9), []);
    assert.deepEqual({ ...(await store.payloads("r")) }, { a: "A", b: "B" });
    assert.deepEqual({ ...(await store.payloads("r", ["b", "absent", "toString"])) }, { b: "B" });
    assert.deepEqual({ ...(await store.payloads("r", [])) }, {});
  },

  async "a commit from any other version conflicts, and writes nothing"(store) {
    await write(store, "r", 1);
    await write(store, "r", 2);
    const before = await store.load("r");
    for (const version of [1, 2, 4]) {
      const loser = commitOf("r", version, {
        id: "loser",
        payloads: [["a", "A"]],
        opened: [requestOf("q")],
        deadlineAtMs: T0,
        listing: { status: "waiting" },
      });
      assert.equal(await store.commit(loser), "conflict");
    }
    assert.deepEqual(await store.load("r"), before);
    assert.equal((await store.events("r", 0)).length, 2);
    assert.deepEqual({ ...(await store.payloads("r")) }, {});
    assert.deepEqual([await store.inbox({}, ALL), await store.due(T0, ALL)], [[], []]);
    assert.deepEqual(runIds(await store.list({ status: "running" }, ALL)), ["r"]);
  },

  async "of many commits from one version, exactly one wins"(store) {
    for (const version of [1, 2]) {
      const rivals = times(20, (at) => commitOf("r", version, { id: `${version}.${at}`, record: `by ${at}` }));
      const answers = await Promise.all(rivals.map((rival) => store.commit(rival)));
      assert.deepEqual(answers.toSorted(), ["committed", ...times(19, () => "conflict")]);
      assert.equal((await store.load("r"))?.record, `by ${answers.indexOf("committed")}`);
    }
    assert.equal((await store.events("r", 0)).length, 2);
  },

  async "a repeat of a recent commit answers committed, and writes nothing"(store) {
    const latest = REMEMBERED_COMMITS + 2;
    for (let version = 1; version <= latest; version++) {
      await write(store, "r", version);
      await write(store, "r", version, { durable: true });
    }
    for (let back = 0; back < REMEMBERED_COMMITS; back++) await write(store, "r", latest - back, { deadlineAtMs: T0 });
    assert.equal(await store.commit(commitOf("r", latest, { id: "r-" })), "conflict");
    assert.equal((await store.load("r"))?.record, `record ${latest}`);
    assert.equal((await store.events("r", 0)).length, latest);
    assert.deepEqual(await store.due(T0, ALL), []);
  },

  async "a write to a missing run does nothing"(store) {
    assert.equal(await store.commit(commitOf("r", 2, { payloads: [["a", "A"]] })), "missing");
    await store.note("r", { events: "noted", payloads: [["a", "A"]], keep: true });
    await store.appendText("r", "text");
    assert.equal(await store.swapLease("r", "h", { holder: "h", untilMs: T0 }), false);
    assert.equal(await store.erase("r", "payloads"), "missing");
    assert.equal(await store.load("r"), undefined);
    await write(store, "r", 1);
    assert.deepEqual([await store.events("r", 0), await store.text("r", 0)], [["events 1"], []]);
    assert.deepEqual({ ...(await store.payloads("r")) }, {});
  },

  async "text comes back exactly as it went in"(store) {
    for (const [at, text] of AWKWARD_TEXTS.entries()) {
      const runId = `r${at}`;
      await write(store, runId, 1, {
        record: text,
        events: text,
        payloads: [["a", text]],
        opened: [{ ...requestOf("q"), body: text }],
      });
      await store.note(runId, { events: text, payloads: [["b", text]], keep: false });
      await store.appendText(runId, text);
      assert.equal((await store.load(runId))?.record, text);
      assert.deepEqual(await store.events(runId, 0), [text, text]);
      assert.deepEqual({ ...(await store.payloads(runId)) }, { a: text, b: text });
      assert.deepEqual(await store.text(runId, 0), [text]);
      assert.equal((await store.inbox({ runId }, ALL))[0]?.body, text);
    }
  },

  async "ids that look like numbers, or like each other, stay apart"(store) {
    const ids = ["1", "01", "1e0", "a", "A", "__proto__", "record"];
    for (const id of ids) await write(store, id, 1, { record: id, payloads: ids.map((each) => [each, id + each]) });
    for (const id of ids) {
      assert.equal((await store.load(id))?.record, id);
      assert.deepEqual(Object.entries(await store.payloads(id, [id])), [[id, id + id]]);
    }
  },

  async "one commit carries thousands of payloads"(store) {
    const payloads = Object.fromEntries(times(5_000, (at) => [`p${at}`, `text ${at}`]));
    await write(store, "r", 1, { payloads: Object.entries(payloads) });
    assert.deepEqual({ ...(await store.payloads("r")) }, payloads);
    assert.deepEqual({ ...(await store.payloads("r", Object.keys(payloads))) }, payloads);
  },

  async "a payload of the largest size is kept whole"(store) {
    const large = "0123456789abcdef".repeat(MAX_PAYLOAD_BYTES / 16);
    await write(store, "r", 1, { payloads: [["large", large]] });
    assert.ok((await store.payloads("r", ["large"])).large === large, "the payload came back changed");
  },

  async "notes join the log in order, and leave the version alone"(store) {
    await write(store, "r", 1);
    await store.note("r", { events: "late", payloads: [["a", "A"]], keep: false });
    await store.note("r", { events: "late", payloads: [], keep: false });
    await write(store, "r", 2);
    assert.deepEqual(await store.events("r", 0), ["events 1", "late", "late", "events 2"]);
    assert.deepEqual({ ...(await store.payloads("r")) }, { a: "A" });
    assert.equal((await store.load("r"))?.ignored, 2);
  },

  async "notes beyond the limit are only counted, unless they must be kept"(store) {
    await write(store, "r", 1);
    await Promise.all(times(MAX_IGNORED_EVENTS, () => store.note("r", { events: "noise", payloads: [], keep: false })));
    await store.note("r", { events: "dropped", payloads: [["a", "A"]], keep: false });
    await store.note("r", { events: "receipt", payloads: [["b", "B"]], keep: true });
    assert.deepEqual(await store.events("r", MAX_IGNORED_EVENTS), ["noise", "receipt"]);
    assert.deepEqual({ ...(await store.payloads("r")) }, { b: "B" });
    assert.equal((await store.load("r"))?.ignored, MAX_IGNORED_EVENTS + 2);
  },

  async "provisional text is read in order, from any chunk on"(store) {
    await write(store, "r", 1);
    for (const chunk of ["a", "a", "b"]) await store.appendText("r", chunk);
    assert.deepEqual(
      [await store.text("r", 0), await store.text("r", 2), await store.text("r", 3)],
      [["a", "a", "b"], ["b"], []],
    );
  },

  async "closing twice is safe"(store) {
    await write(store, "r", 1);
    await assert.doesNotReject(store.close());
    await assert.doesNotReject(store.close());
  },
};
