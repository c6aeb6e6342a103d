import type { Budget } from "pawl";

// biome-ignore format: a list of names.
type Mishap =
  | "guards" | "provider" | "cancel" | "crash" | "lifetime" | "deploy" | "busy" | "unanswered" | "steer" | "rescreening";

/** One workflow to walk the chart under. Each turns on a few features and offers a few replies, to keep its graph small. */
export interface Setting {
  name: string;
  /** What the model may say. The first is what ends a path. A verdict is named for the `onFail` that it provokes. */
  replies: string[];
  /** Further things that may happen. */
  mishaps: Mishap[];
  routes?: string[];
  router?: true;
  safeRoute?: string;
  judge?: true;
  fallback?: true | "child";
  /** What makes the conversation too long for the provider: each read's result, or the first call's arguments. */
  bulk?: "results" | "arguments";
  waiver?: true;
  owner?: string;
  /** A stage that lists one write follows the model's. */
  plan?: true;
  /** Its gates need a person. */
  role?: string;
  /** And this many of them. */
  quorum?: number;
  breaker?: true;
  budget?: Partial<Budget>;
}

/** Shorter than a lease, so that it can end while a worker is busy. */
const BRIEF_MS = 300_000;
export const LEASE_MS = 3_600_000;

const routes = ["first", "second", "people"];

export const SETTINGS: Setting[] = [
  {
    name: "checks and their remedies",
    replies: ["good", "repair", "regenerate", "reprepare", "replan", "clarify", "degrade", "transfer", "reject"],
    mishaps: ["guards", "provider", "cancel"],
  },
  { name: "reviews", replies: ["good", "review"], mishaps: ["cancel", "crash", "deploy"] },
  { name: "reviews by a person", replies: ["good", "review"], mishaps: [], role: "manager" },
  { name: "reviews with an owner", replies: ["good", "review"], mishaps: [], role: "manager", owner: "desk" },
  { name: "a judge", replies: ["good", "review"], mishaps: ["provider"], judge: true },
  { name: "a router", replies: ["good", "reroute"], mishaps: ["guards"], routes, router: true },
  {
    name: "a safe route and an owner",
    replies: ["good", "degrade"],
    mishaps: ["guards"],
    routes,
    router: true,
    safeRoute: "second",
    owner: "desk",
  },
  {
    name: "a fallback and a waiver",
    replies: ["good", "degrade", "repair"],
    mishaps: [],
    fallback: true,
    waiver: true,
  },
  { name: "a breaker", replies: ["good"], mishaps: ["provider"], breaker: true },
  { name: "a busy provider", replies: ["good"], mishaps: ["busy"], routes: ["first", "second"] },
  {
    name: "checks that give no answer",
    replies: ["good", "review", "calls:read"],
    mishaps: ["unanswered"],
    budget: { checkRetries: 1 },
  },
  { name: "a plan", replies: ["good", "review"], mishaps: [], plan: true },
  { name: "reads", replies: ["good", "calls:read"], mishaps: ["guards", "cancel", "crash"] },
  { name: "one write", replies: ["good", "calls:write", "calls:idempotent"], mishaps: ["cancel", "crash"] },
  { name: "two writes", replies: ["good", "calls:write,write"], mishaps: ["cancel"], role: "manager" },
  { name: "a write that is done once", replies: ["good", "calls:named"], mishaps: ["cancel", "crash"] },
  {
    name: "a transaction",
    replies: ["good", "calls:transactional"],
    mishaps: ["cancel", "crash"],
    budget: { replays: 1, takeovers: 0 },
  },
  { name: "a rule with a cap", replies: ["good", "calls:capped"], mishaps: [] },
  { name: "a quorum", replies: ["good", "review", "calls:write,write"], mishaps: [], role: "manager", quorum: 2 },
  {
    name: "a short life",
    replies: ["good", "review", "calls:write"],
    mishaps: ["lifetime", "provider"],
    budget: { lifetimeMs: BRIEF_MS },
  },
  {
    name: "nothing to spend",
    replies: ["good", "review", "calls:read"],
    mishaps: ["guards", "crash"],
    routes,
    router: true,
    budget: { clarifications: 0, approvals: 0, toolCalls: 0, takeovers: 0 },
  },
  { name: "one call", replies: ["good", "review", "calls:read"], mishaps: [], budget: { modelCalls: 1 } },
  { name: "steering", replies: ["good", "review", "calls:write"], mishaps: ["steer"] },
  { name: "steering past a judge", replies: ["good"], mishaps: ["steer", "provider"], judge: true },
  { name: "long results", replies: ["good", "calls:read"], mishaps: [], bulk: "results", budget: { compactions: 1 } },
  { name: "long arguments", replies: ["good", "calls:read"], mishaps: [], bulk: "arguments" },
  { name: "a deferred write", replies: ["good", "calls:publish"], mishaps: ["cancel"] },
  { name: "a deferred read beside a write", replies: ["good", "calls:render,write"], mishaps: ["rescreening"] },
  {
    name: "a deferred read beside a rule",
    replies: ["good", "calls:render,capped"],
    mishaps: [],
    budget: { approvals: 0 },
  },
  { name: "a child", replies: ["good", "calls:child,read"], mishaps: ["cancel", "crash"], budget: { takeovers: 0 } },
  { name: "a child beside a write", replies: ["good", "calls:child,read,write"], mishaps: ["rescreening"] },
  { name: "a fallback that is a child", replies: ["good", "degrade"], mishaps: [], fallback: "child" },
];
