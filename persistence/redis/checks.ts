import type { Redis } from "ioredis";
import { PawlError } from "../../base/errors.ts";
import { type Client, isCluster, mastersOf, within } from "./client.ts";
import { type Expectations, type Survey, survey } from "./survey.ts";

/** `CONFIG SET` and a lost replica give no signal, so a pass is believed for only this long. */
const BELIEVED_MS = 1_000;

interface Check {
  survey: Promise<Survey>;
  staleAtMs: number;
}

/** The latest survey of each master. Only a pass is kept, so a server that has been put right works at once. */
export class Checks {
  readonly #client: Client;
  readonly #settings: { ownsClient: boolean; timeoutMs: number };
  readonly #expectations: Expectations;
  readonly #latest = new Map<Redis, Check>();

  constructor(client: Client, settings: { ownsClient: boolean; timeoutMs: number }, expectations: Expectations) {
    this.#client = client;
    this.#settings = settings;
    this.#expectations = expectations;
  }

  of(master: Redis): Promise<Survey> {
    const latest = this.#latest.get(master);
    if (latest && performance.now() < latest.staleAtMs) return latest.survey;
    const check: Check = { survey: this.#survey(master, true), staleAtMs: Infinity };
    this.#latest.set(master, check);
    check.survey.then(
      () => (check.staleAtMs = performance.now() + BELIEVED_MS),
      () => (check.staleAtMs = 0),
    );
    return check.survey;
  }

  async ofAll(): Promise<Survey[]> {
    return Promise.all((await this.#masters()).map((master) => this.of(master)));
  }

  /** Asks every master anew, and changes nothing on any. */
  async afresh(): Promise<Survey[]> {
    this.forget();
    return Promise.all((await this.#masters()).map((master) => this.#survey(master, false)));
  }

  forget(master?: Redis): void {
    if (master) this.#latest.delete(master);
    else this.#latest.clear();
  }

  #masters(): Promise<Redis[]> {
    return within(this.#settings.timeoutMs, mastersOf(this.#client));
  }

  async #survey(master: Redis, mayWrite: boolean): Promise<Survey> {
    try {
      return await within(this.#settings.timeoutMs, survey(master, this.#expectations, mayWrite));
    } catch (error) {
      const code = error instanceof PawlError ? error.code : undefined;
      // A cluster client learns of a failover from the commands that it routes, and this was not one of them.
      if (isCluster(this.#client) && code !== "store_unsafe") this.#client.refreshSlotsCache();
      // The survey found a replica. The same address may lead to the new master on a new connection.
      if (code === "store_unavailable" && this.#settings.ownsClient) this.#client.disconnect(true);
      throw error;
    }
  }
}
