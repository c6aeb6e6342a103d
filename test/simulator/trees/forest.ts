import type { ControlEvent, Meter } from "pawl";
import { Case } from "../cases.ts";
import { beforeHold } from "../effect-oracle.ts";
import type { Surroundings } from "../outside.ts";
import type { Desk, People } from "../people.ts";
import { Chat } from "../thread-oracle.ts";
import { price, SECRET, TENANTS, type World } from "../world.ts";
import { Provider } from "./provider.ts";
import { Services } from "./services.ts";
import { followTree } from "./tree-oracle.ts";

/** All that a seed with trees has beyond other seeds: its roots, its provider, its services, and people who steer. */
export class Forest {
  readonly provider: Provider;
  readonly services: Services;
  /** It refuses nothing and needs no store, which makes a seed cheaper. The other seeds have the real ledger. */
  readonly meter: Meter;
  readonly #world: World;
  readonly #people: People;
  /** The chance, at each commit, that someone sends the run a message. */
  readonly #meddling: number;

  constructor(world: World, surroundings: Surroundings, people: People) {
    this.#world = world;
    this.#people = people;
    this.#meddling = world.random.pick([0, 0, 0.03, 0.1]);
    this.provider = new Provider(world, surroundings);
    this.services = new Services(world, surroundings, people);
    const reserve: Meter["reserve"] = async (hold) => {
      const attempt = beforeHold(world, hold);
      if (attempt) attempt.isHeld = true;
      world.calling = world.cases.ofRun(hold.runId);
      return true;
    };
    this.meter = { price, reserve, settle: async () => {}, release: async () => {} };
  }

  /** One root, or now and then two turns of a thread. */
  plant(): Chat[] {
    const world = this.#world;
    const { random, cases } = world;
    const tenant = random.pick(TENANTS);
    const chat = random.chance(0.1) ? new Chat(world, "chat", tenant) : undefined;
    for (let left = chat ? 2 : 1; left > 0; left--) {
      const workflow = random.weighted({ lead: 4, fewCalls: 2, fewTokens: 2, lowCost: 2, shortLife: 1 });
      const subject = new Case(`case-${cases.all.length}`, workflow, tenant);
      world.log(`${subject.key} is the root of a tree, a run of ${workflow}${chat ? " in a thread" : ""}`);
      subject.chat = chat;
      subject.isWordy = (workflow === "fewTokens" || workflow === "lowCost") && random.chance(0.8);
      subject.hasCopycats = random.chance(0.12);
      cases.all.push(subject);
      this.#people.request(subject, random.pick([0, random.between(0, 1_500)]));
    }
    return chat ? [chat] : [];
  }

  react(subject: Case, events: ControlEvent[]): void {
    const { random } = this.#world;
    followTree(this.#world, subject, events);
    if (subject.version === 1) {
      subject.readsMuch = random.chance(0.05);
      subject.hasSmallWindow = random.chance(0.7);
    }
    if (random.chance(subject.readsMuch ? 0.1 : this.#meddling))
      this.#people.visit(60, (harness) => this.#steer(harness, subject));
    for (const { call } of events)
      if (call?.tool === "pick" && call.status === "pending") this.#lookForToken(subject, call.id, 4);
  }

  async #steer(harness: Desk, subject: Case): Promise<void> {
    const text = `message-${this.#world.serial()} ${SECRET}`;
    subject.steers.set(text, undefined);
    const answer = await harness.steer(subject.runId, text);
    subject.steers.set(text, answer);
    this.#world.fault(`message ${answer}`, subject.key);
    const isSent = [...subject.attempts.values()].some(({ steers }) => steers?.includes(text));
    this.#world.check(
      "steering",
      answer === "recorded" || !isSent,
      `${subject.key} heeded a message that was too late`,
    );
  }

  /** The requester's client knows only the root, which shows a token once the whole tree waits. */
  #lookForToken(subject: Case, callId: string, triesLeft: number): void {
    const { root, runId } = subject;
    this.#people.visit(400, async (harness) => {
      const view = await harness.as({ tenant: root.tenant, actor: root.actor }).get(root.runId);
      const pending = view.status === "waiting" ? (view.pending ?? []) : [];
      const isLeaked = pending.some(({ tool, token }) => token && tool !== "pick");
      this.#world.check("token", !isLeaked, `${root.key} shows its requester the token of a tool that has a \`run\``);
      const { token } = pending.find((call) => call.runId === runId && call.callId === callId) ?? {};
      if (token) {
        this.#world.count("token shown to the client");
        this.services.take(subject, callId, token);
      } else if (triesLeft > 0 && !subject.hasEnded) this.#lookForToken(subject, callId, triesLeft - 1);
    });
  }
}
