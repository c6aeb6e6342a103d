import { type Clock, systemClock } from "../../../base/clock.ts";
import { PawlError } from "../../../base/errors.ts";
import type { LanguageModel } from "../../../base/model.ts";
import type { ReservationBook } from "../../../execution/calls/reservations.ts";
import type { Store } from "../../../persistence/ports/store.ts";
import type { Configuration } from "../../../runtime/api/loan.ts";
import { WorkingCopy } from "../../../runtime/driver/working-copy.ts";
import { Environment } from "../../../runtime/environment.ts";
import type { Meter, Price } from "../../../transport/gates/meter.ts";

// What a replay runs in. Each thing that could act is either left out or a stand-in that refuses.

/** It shows the recording's times. Its timers are real, so that a check that hangs still times out. */
export class ReplayClock implements Clock {
  atMs = 0;
  readonly after = systemClock.after;
  readonly now = (): number => this.atMs;
}

const refuse = (): Promise<never> =>
  Promise.reject(new PawlError("forbidden", "A replay takes this from its recording, and never asks for it."));

const standIns = new WeakSet<LanguageModel>();

export const isStandIn = (model: LanguageModel): boolean => standIns.has(model);

/** It has a model's name, for a workflow that is replayed without its provider. */
export function standInFor(provider: string, modelId: string): LanguageModel {
  const model = { specificationVersion: "v3", provider, modelId, doGenerate: refuse, doStream: refuse } as const;
  standIns.add(model);
  return model;
}

/** Where there was a meter, requests are sized as they were under it. */
const NO_METER: Meter = { reserve: refuse, settle: refuse, release: refuse };

/** No name is taken in it. The recording says which were. */
export const EMPTY_BOOK: ReservationBook = {
  reserve: refuse,
  settle: refuse,
  balance: async () => ({ held: 0 }),
  rows: async () => [],
};

/** A stand-in has no price to check, and without prices a recorded reply still costs what it did. */
function priceFor({ price }: Configuration): Price {
  const wrapped: Price = (usage, attempt) => price?.(usage, attempt) ?? 0;
  return Object.assign(wrapped, { contextWindow: price?.contextWindow?.bind(price) });
}

export function scratchEnvironment(
  configuration: Configuration,
  store: Store,
  clock: Clock,
  isMetered: boolean,
): Environment {
  return new Environment({
    ...configuration,
    model: configuration.model ?? standInFor("none", "none"),
    price: priceFor(configuration),
    meter: isMetered ? NO_METER : undefined,
    store: { ...store, transactions: { run: refuse } },
    clock,
    onError: () => {},
  });
}

/** A run whose commits leave its thread alone. Other turns have answered the original, and so that is what it reads. */
export class ScratchCopy extends WorkingCopy {
  override readonly membership = undefined;
  override readonly writeLog = undefined;
}
