import { systemClock } from "../../base/clock.ts";
import type { TokenUsage } from "../../base/model.ts";
import { refuse, validate } from "../../base/options.ts";
import { DAY_MS } from "../../run/budget.ts";
import type { ModelName, Price } from "../../transport/gates/meter.ts";
import { type ListPricesOptions, optionsSchema } from "./options.ts";
import { costAt, type Rates } from "./rates.ts";
import { hostOf, type Listing, listingOf, splitName } from "./table.ts";

export type { ListPricesOptions, OwnPrice } from "./options.ts";
export type { Rate, Rates } from "./rates.ts";

export interface ListPrices extends Required<Pick<Price, "unit" | "check" | "contextWindow">> {
  /** Whole millionths of a US dollar. Throws for a model that has no price. */
  (usage: TokenUsage, model: ModelName): number;
}

const NOT_VALID = "The options of listPrices are not valid.";
/** Tenants can choose their models, so the names that are looked up have no bound of their own. */
const MOST_REMEMBERED = 1_000;
/** As in "gpt-5-2025-08-07" and "claude-sonnet-4-5-20250929". */
const DATE_AT_END = /[-@]\d{4}-?\d\d-?\d\d$/;

/** Providers' list prices, as the `price` of a harness or of a credit ledger. Nothing is fetched. */
export function listPrices(options: ListPricesOptions = {}): ListPrices {
  validate(optionsSchema(), options, NOT_VALID);
  const { clock = systemClock } = options;
  const overrides = new Map(Object.entries(options.overrides ?? {}).map(([key, own]) => [key.toLowerCase(), own]));
  const today = (): number => Math.floor(clock.now() / DAY_MS) * DAY_MS;
  for (const [key, same] of overrides) {
    if (typeof same === "string" && !listingOf(splitName(same), today())?.rates.length)
      refuse(`${NOT_VALID} "${key}" is to cost the same as "${same}", which has no list price.`);
  }

  function lookUp(name: ModelName, dayMs: number): Listing | undefined {
    const { provider, model } = name;
    const listed = listingOf(name, dayMs);
    const undated = model.replace(DATE_AT_END, "");
    const keys = [model, undated, "*"].flatMap((id) => [`${provider}/${id}`, `${hostOf(provider)}/${id}`]);
    const own = keys.map((key) => overrides.get(key.toLowerCase())).find(Boolean);
    if (typeof own === "string") return listingOf(splitName(own), dayMs);
    return own ? { rates: [own], contextWindow: own.contextWindow ?? listed?.contextWindow } : listed;
  }

  // Fitting a reply to a budget prices one call many times over, and the table is searched from its top each time.
  const remembered = new Map<string, Listing | undefined>();
  function listingFor(name: ModelName): Listing | undefined {
    const dayMs = today();
    const key = `${dayMs} ${name.provider} ${name.model}`;
    if (!remembered.has(key)) {
      if (remembered.size >= MOST_REMEMBERED) remembered.clear();
      remembered.set(key, lookUp(name, dayMs));
    }
    return remembered.get(key);
  }

  function ratesFor(name: ModelName): Rates[] {
    const rates = listingFor(name)?.rates;
    if (rates?.length) return rates;
    const key = JSON.stringify(`${hostOf(name.provider)}/${name.model}`);
    return refuse(
      `The model ${key} has no list price. Give it one, in US dollars for a million tokens: ` +
        `listPrices({ overrides: { ${key}: { input: …, output: … } } }).`,
    );
  }

  // A discount for the time of day is left out, or a hold made just before its end would not cover the charge.
  const price = (usage: TokenUsage, name: ModelName): number =>
    Math.max(...ratesFor(name).map((rates) => costAt(rates, usage)));

  return Object.assign(price, {
    unit: "microUsd" as const,
    check: (name: ModelName): void => void ratesFor(name),
    contextWindow: (name: ModelName) => listingFor(name)?.contextWindow,
  });
}
