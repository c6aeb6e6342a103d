import type { ControlEvent } from "pawl";
import type { ChildFate, Edge, Hook, Waypoint } from "./cue.ts";
import { type Path, storyOf } from "./cue.ts";

/** Only a replay that has gone wrong waits this long. */
const STUCK_MS = 30_000;

/** A place that takes a hook or an act to reach, with the one before it and the edges up to there. */
export interface Beat {
  before: Waypoint;
  after: Waypoint;
  edgesBefore: number;
}

/** Hands a path's cues to the hooks that ask for them, and holds a hook back while something else is to happen first. */
export class Prompter {
  eligible: string[] = [];
  isBlocked = false;
  isCheckAway = false;
  readonly expected: Edge[] = [];
  readonly beats: Beat[] = [];
  /** The hook that is being held back. */
  held?: { carryOn(): void; give(value: unknown): void };
  committedEdges = 0;
  /** By call id. */
  readonly tokens = new Map<string, string>();
  readonly #children = new Map<string, { fate: Promise<ChildFate>; release(fate: ChildFate): void }>();
  readonly #story: string;
  #trouble?: unknown;
  #onChange = (): void => {};

  constructor(path: Path) {
    this.#story = storyOf(path);
    for (const [at, after] of path.entries()) {
      if (after.cue?.hook || after.cue?.act)
        this.beats.push({ before: path[at - 1]!, after, edgesBefore: this.expected.length });
      this.expected.push(...after.edges);
    }
  }

  async ask<T>(hook: Hook): Promise<T> {
    const cue = this.beats[0]?.after.cue;
    if (cue?.act) return this.#hold(() => this.ask(hook));
    if (cue?.hook === hook) return this.askIfCued(hook) as T;
    this.fail(new Error(`The runtime called "${hook}", where the path has: ${cue?.type ?? "its end"}`));
    return new Promise(() => {});
  }

  askIfCued<T>(hook: Hook): T | undefined {
    const cue = this.beats[0]?.after.cue;
    if (cue?.hook !== hook) return undefined;
    this.beats.shift();
    this.#onChange();
    if (cue.value instanceof Error) throw cue.value;
    return cue.value as T;
  }

  /** Screening is instant, unless the path has a decision arrive during it. */
  lingerInScreening(): true | Promise<true> {
    const [beat] = this.beats;
    const isAwaited = beat?.after.cue?.act && beat.before.record.state === "screening";
    return isAwaited ? this.#hold(async () => this.lingerInScreening()) : true;
  }

  /** The child that was given this input. */
  child(input: string) {
    if (!this.#children.has(input)) {
      let release!: (fate: ChildFate) => void;
      const fate = new Promise<ChildFate>((resolve) => (release = resolve));
      this.#children.set(input, { fate, release });
    }
    return this.#children.get(input)!;
  }

  #hold<T>(askAgain: () => Promise<T>): Promise<T> {
    return new Promise((resolve) => {
      this.held = { carryOn: () => resolve(askAgain()), give: (value) => resolve(value as T) };
      this.#onChange();
    });
  }

  hear({ transition, workflow }: ControlEvent): void {
    if (!transition || workflow !== "walk") return;
    const wanted = this.expected[this.committedEdges++]?.transition;
    if (transition !== wanted) this.fail(new Error(`The runtime took ${transition}, where the path has ${wanted}`));
    this.#onChange();
  }

  /** The runtime would swallow a throw from a hook, so `until` throws it instead. */
  fail(error: unknown): void {
    this.#trouble ??= error;
    this.#onChange();
  }

  async until(isReached: () => boolean): Promise<void> {
    const timer = setTimeout(
      () => this.fail(new Error(`The runtime never took ${this.expected[this.committedEdges]?.transition}`)),
      STUCK_MS,
    );
    while (!this.#trouble && !isReached()) await new Promise<void>((resolve) => (this.#onChange = resolve));
    clearTimeout(timer);
    if (this.#trouble)
      throw new Error(`${(this.#trouble as Error).message}\nPath: ${this.#story}`, { cause: this.#trouble });
  }
}
