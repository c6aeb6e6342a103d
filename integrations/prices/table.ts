import { calcPrice, findProvider, type ModelPrice, type PriceCalculation } from "@pydantic/genai-prices";
import { DAY_MS } from "../../run/budget.ts";
import type { ModelName } from "../../transport/gates/meter.ts";
import type { Rate, Rates } from "./rates.ts";

// Finds an AI SDK model in the table of @pydantic/genai-prices.

export interface Listing {
  /** More than one where the price depends on the time of day, and none where the table has no price for tokens. */
  rates: Rates[];
  contextWindow?: number;
}

const HALF_HOUR_MS = 1_800_000;

/** The hosts that the AI SDK and the table call by different names. */
const TABLE_NAMES = new Map([
  ["amazon-bedrock", "aws"],
  ["bedrock", "aws"],
  ["bedrock-mantle", "aws"],
  ["gemini", "google"],
  ["google-vertex", "google"],
  ["googlevertex", "google"],
  ["vertex", "google"],
  ["moonshot", "moonshotai"],
  ["togetherai", "together"],
  ["xai", "x-ai"],
]);

/** The AI SDK names the host and then the API: "openai.responses", "bedrock.anthropic.messages". */
export const hostOf = (provider: string): string => provider.replace(/\..*/s, "");

/** Splits "anthropic/claude-sonnet-4.5" at its first slash. */
export function splitName(name: string): ModelName {
  const [provider = "", ...rest] = name.split("/");
  return { provider, model: rest.join("/") };
}

function find({ provider, model }: ModelName, atMs: number): PriceCalculation | undefined {
  const host = hostOf(provider).toLowerCase();
  if (host === "gateway") {
    // Vercel's gateway bills the maker's list price. It sells fast and batch service under ids of their own, which
    // the table would take for the plain model.
    const found = find(splitName(model), atMs);
    const service = /-(?:fast|batch)$/.exec(model)?.[0];
    return !service || found?.model.id.includes(service) ? found : undefined;
  }
  const providerId = TABLE_NAMES.get(host) ?? host;
  // The table takes any name with "openai" in it for OpenAI, and so would put its prices on someone else's server.
  if (findProvider({ providerId })?.id !== providerId) return undefined;
  return calcPrice({}, model, { providerId, timestamp: new Date(atMs) }) ?? undefined;
}

function doubled(rate: Rate): Rate {
  if (typeof rate === "number") return 2 * rate;
  return { base: 2 * rate.base, tiers: rate.tiers.map(({ start, price }) => ({ start, price: 2 * price })) };
}

function ratesOf(prices: ModelPrice, modelId: string): Rates[] {
  const { input_mtok: input, output_mtok: output, requests_kcount: calls } = prices;
  // The table leaves these out for models that are free, and also for those that are billed in some other way.
  if (input === undefined || output === undefined) return [];
  return [
    {
      input,
      output,
      cacheRead: prices.cache_read_mtok,
      cacheWrite: prices.cache_write_mtok,
      // Claude's hour-long cache costs twice its input wherever it is sold. The table says so only for some hosts.
      cacheWrite1h: prices.cache_write_1h_mtok ?? (modelId.includes("claude") ? doubled(input) : undefined),
      reasoning: prices.output_reasoning_mtok,
      calls: typeof calls === "number" ? calls : undefined,
    },
  ];
}

/** What the table says of a model on the UTC day that starts at `dayMs`. */
export function listingOf(name: ModelName, dayMs: number): Listing | undefined {
  const found = find(name, dayMs);
  if (!found) return undefined;
  const { prices, context_window: contextWindow } = found.model;
  const ofTheDay = new Set([found.model_price]);
  if (Array.isArray(prices) && prices.some(({ constraint }) => constraint?.type === "time_of_date")) {
    for (let atMs = dayMs; atMs < dayMs + DAY_MS; atMs += HALF_HOUR_MS)
      ofTheDay.add(find(name, atMs)?.model_price ?? found.model_price);
  }
  return { rates: [...ofTheDay].flatMap((each) => ratesOf(each, found.model.id)), contextWindow };
}
