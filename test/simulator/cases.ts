import type { ApprovalRequest, ControlEvent } from "pawl";
import type { Lease } from "../../persistence/ports/store.ts";
import type { RunRecord } from "../../run/record.ts";
import type { Process } from "./process.ts";
import type { Chat, Outlook } from "./thread-oracle.ts";
import type { Answer, WorkflowId } from "./workflows.ts";

// The log of effects. It is kept outside the store, and the oracles hold the one against the other.

export interface Attempt {
  process: Process;
  /** In a thread: what its request has to hold. */
  outlook?: Outlook;
  isHeld?: boolean;
  isSent?: boolean;
  /** What the provider reported, once the process has been given it. */
  reported?: { inputTokens: number; outputTokens: number };
  /** What was committed as its outcome. */
  committed?: { inputTokens: number; outputTokens: number };
}

export interface Dispatch {
  process: Process;
  isDurable: boolean;
  deadlineAtMs: number;
  approvalId?: string;
  isLeaseConfirmed?: boolean;
  isRun?: boolean;
}

export interface Write {
  tool: string;
  args: unknown;
  key: string;
  happened?: boolean;
  /** The processes that were told so. */
  told: Process[];
}

export interface Verdict {
  decision: string;
  /** What whoever gave it was shown. */
  saw: ApprovalRequest;
  /** Why it must not count. */
  flaw?: string;
}

/** One keyed request, and all that has come of it. */
export class Case {
  readonly key: string;
  readonly workflow: WorkflowId;
  readonly tenant: string;
  readonly actor = "requester";
  /** The thread that it is a turn of, and the turn that it regenerates. */
  chat?: Chat;
  supersedes?: Case;

  // What the store has taken.
  runId = "";
  version = 0;
  record?: RunRecord;
  lease: Lease | null = null;
  readonly commitIds = new Set<string>();
  readonly events: ControlEvent[] = [];
  readonly requestIds = new Set<string>();
  readonly attempts = new Map<string, Attempt>();
  /** By call id. */
  readonly dispatches = new Map<string, Dispatch[]>();
  /** By request id: the verdict that was committed. */
  readonly winners = new Map<string, Verdict>();

  // What the outside has seen.
  readonly answers = new Map<number, Answer & { source: "model" | "fallback"; isJudgedWell?: boolean }>();
  /** By call id. */
  readonly writes = new Map<string, Write>();
  /** By request id and reviewer. */
  readonly verdicts = new Map<string, Verdict>();
  /** The verdicts that were committed as votes, short of a quorum. */
  readonly votes = new Set<Verdict>();
  /** The serial numbers in the arguments that reviewers gave. */
  readonly revisions = new Set<number>();
  /** The requests for which a reviewer was told "recorded". */
  readonly recorded = new Set<string>();
  /** The calls that an operator ruled out while clocks could still differ over their deadline. */
  readonly ruledOutEarly = new Set<string>();
  /** Its model writes all that it may. */
  isWordy = false;
  hasFaultyCode = false;
  hasBeenCancelled = false;

  constructor(key: string, workflow: WorkflowId, tenant: string) {
    this.key = key;
    this.workflow = workflow;
    this.tenant = tenant;
  }

  get state(): string | undefined {
    return this.record?.state;
  }

  get hasEnded(): boolean {
    return ["accepted", "degraded", "rejected", "failed", "cancelled", "transferred"].includes(this.state ?? "");
  }
}

export class Cases {
  readonly all: Case[] = [];

  /** The case whose key stands in a prompt, an input or a record. */
  namedIn(text: string): Case {
    return this.all[Number(/case-(\d+)/.exec(text)?.[1])]!;
  }

  ofRun(runId: unknown): Case | undefined {
    return this.all.find((known) => known.runId === runId);
  }
}
