import { z } from "zod";
import type { Spent } from "../budget.ts";
import { DENIALS, type DenialCode } from "../reasons.ts";

/** "pending": it has started, no process is at work on it, and its outcome comes from outside. */
// biome-ignore format: a list of names.
const CALL_STATUSES = [
  "proposed", "ready", "asked", "granted", "running", "pending", "unknown", "succeeded", "failed", "denied",
] as const;

/** The part of a record's schema that holds tool calls and approval requests. */
export function callSchemas(amounts: z.ZodType<Spent>) {
  const text = z.string();
  const count = z.number();
  const flag = z.boolean();
  const ref = z.string();

  const gate = z.object({
    role: text.optional(),
    by: z.literal("requester").optional(),
    /** Left out where it is one. */
    quorum: count.optional(),
    /** It has rules, so a standing policy can't open it even if it names no role. */
    needsPerson: flag.optional(),
  });

  /** What a call has to reserve before it runs: so much of an account that holds `most`. */
  const need = z.object({
    kind: z.enum(["once", "cap"]),
    account: text,
    amount: count,
    most: count,
    windowMs: count.optional(),
  });

  /** One exact call: this tool, as defined and guarded now, with these arguments. */
  const boundCall = z.object({ tool: text, args: ref, policy: text });

  /** What a reviewer will be shown, and what their approval will cover. */
  const terms = z.object({
    subject: ref,
    evidence: ref.optional(),
    policy: text,
    gate,
    /** The calls that an approval lets run. */
    calls: z.array(boundCall),
    /** For a plan: all the calls of the next stage, those that need an approval of their own included. */
    plan: ref.optional(),
    /** The earlier, identical write that this call would repeat. */
    duplicateOf: text.optional(),
    expiresInMs: count,
  });

  const request = terms.extend({
    number: count,
    kind: z.enum(["candidate", "fallback", "waiver", "call"]),
    callId: text.optional(),
    toolCallId: text.optional(),
    version: count,
    openedAtMs: count,
    announced: flag,
    /** The reviewers who have approved it, short of its quorum. */
    votes: z.array(ref).optional(),
    /** The run's input has changed since it was opened, so it can no longer be approved. */
    outdated: flag.optional(),
  });

  /** `reviewer` made it count, after those in `votes`. */
  const grant = boundCall.extend({
    request: count,
    reviewer: ref.optional(),
    votes: z.array(ref).optional(),
    expiresAtMs: count,
  });

  /** The run that a call starts. The fields from `number` on are set when it does. */
  const child = z.object({
    workflow: text,
    version: count,
    input: ref,
    /** The lines that were asked for it by name, and the most that it takes of each shared line. */
    budget: amounts.optional(),
    most: amounts,
    /** Counts the parent's children from 1, and so names the child. */
    number: count.optional(),
    share: amounts.optional(),
    /** The latest of its versions that the parent has heard of, and whether it then waited. */
    heardAt: count.optional(),
    isWaiting: flag.optional(),
    /** Once it has ended: what it and its descendants spent, and their receipts and unknown writes. */
    spent: amounts.optional(),
    writes: ref.optional(),
    /** It is the workflow's fallback, and no model asked for it. */
    isFallback: flag.optional(),
  });

  const call = z.object({
    id: text,
    /** The provider's id for it. */
    toolCallId: text,
    tool: text,
    /** The arguments as proposed, and then as the tool will get them. */
    input: ref,
    args: ref.optional(),
    /** Why the arguments could not be read. `input` is then their text. */
    flaw: ref.optional(),
    /** The same for equal arguments, whatever the order of their keys. */
    fingerprint: text.optional(),
    status: z.enum(CALL_STATUSES),
    risk: z.enum(["read", "write", "external"]).optional(),
    /** It needs a grant, and takes its turn in the model's order. */
    gated: flag.optional(),
    idempotent: flag.optional(),
    /** It commits with a receipt in the store. `isClosing`: it is running only to learn whether it did. */
    transactional: flag.optional(),
    isClosing: flag.optional(),
    policy: text.optional(),
    timeoutMs: count.optional(),
    terms: terms.optional(),
    grant: grant.optional(),
    revised: flag.optional(),
    /** How long the log of its thread's or tree's writes was when the call was last held against that. */
    logAt: count.optional(),
    /** Its rule lets it run without a person, provided that it gets what it needs. */
    isAutomatic: flag.optional(),
    needs: z.array(need).optional(),
    reservation: z.object({ id: text, isHeld: flag.optional() }).optional(),
    /** Why it goes to a person although its rule said yes. */
    referral: z.enum(["over_cap", "cap_unavailable"]).optional(),
    dispatches: count.optional(),
    deadlineAtMs: count.optional(),
    /** Its outcome comes by its token. `byClient`: it has no `run`, so the requester is given the token. */
    deferral: z.object({ expiresInMs: count, byClient: flag.optional() }).optional(),
    expiresAtMs: count.optional(),
    /** Its token has been used. */
    completed: flag.optional(),
    child: child.optional(),
    denial: z.enum(Object.keys(DENIALS) as DenialCode[]).optional(),
    result: ref.optional(),
    /** The result as the model sees it, where that differs. */
    shown: ref.optional(),
    settledAtMs: count.optional(),
    reconciled: flag.optional(),
    /** An operator had ruled it out before its receipt came. */
    overruled: flag.optional(),
    /** The run has had this outcome from this call before. */
    repeat: flag.optional(),
  });

  /** A reply's tool calls, or those of a calls stage. `previous` links to the turn before, which is a payload. */
  const turn = z.object({ previous: ref.optional(), stage: count, reply: ref.optional(), calls: z.array(call) });

  return { need, terms, request, grant, turn };
}
