import type { ApprovalRequest, Commit, ControlEvent } from "pawl";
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
  isSummary?: boolean;
  /** The last attempt that had been answered when this one was committed. A stalled worker may send it much later. */
  follows?: Attempt;
  /** The requester's messages that its request held. */
  steers?: string[];
  /** In a tree: what the provider charges for it. */
  billed?: { inputTokens: number; outputTokens: number };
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

/** A deferred call, as the service or client that has its token knows it. */
export interface Job {
  token: string;
  succeeds: boolean;
  /** Sends its completion once more, soon. */
  report(): void;
  isSent?: boolean;
  isCommitted?: boolean;
  /** What its sound completions were answered. */
  answers: string[];
}

export interface Verdict {
  decision: string;
  /** What whoever gave it was shown. */
  saw: ApprovalRequest;
  /** Why it must not count. */
  flaw?: string;
}

/** One keyed request or one child run, and all that has come of it. */
export class Case {
  readonly key: string;
  readonly workflow: WorkflowId;
  readonly tenant: string;
  readonly actor = "requester";
  /** The thread that it is a turn of, and the turn that it regenerates. */
  chat?: Chat;
  supersedes?: Case;
  parent?: Case;
  readonly children: Case[] = [];
  /** Of a child: its parent's call, that call's tool, and the job that its model was given. */
  callId?: string;
  startedAs?: string;
  job?: string;
  isFallback = false;

  // What the store has taken.
  runId = "";
  version = 0;
  record?: RunRecord;
  lease: Lease | null = null;
  /** The process that stored it. */
  leaseOwner?: Process;
  endedAtStep = Infinity;
  readonly commitIds = new Set<string>();
  readonly events: ControlEvent[] = [];
  readonly requestIds = new Set<string>();
  readonly attempts = new Map<string, Attempt>();
  /** The last attempt whose reply was committed, summaries aside. */
  lastAnswered?: Attempt;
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
  /** The calls that an operator ruled out while clocks could still differ over their deadline, or before they showed. */
  readonly ruledOutEarly = new Set<string>();
  /** By call id. */
  readonly jobs = new Map<string, Job>();
  /** The messages that were sent to it, and what each was answered. */
  readonly steers = new Map<string, string | undefined>();
  /** In a tree: what the provider and the tools have done for it. */
  readonly used = { modelCalls: 0, toolCalls: 0 };
  /** In a tree: how many replies its model has written. */
  turns = 0;
  /** Its model writes all that it may. */
  isWordy = false;
  /** Of a root: its leaves all begin by asking for the same write. */
  hasCopycats = false;
  /** Its model looks up long texts, turn after turn. */
  readsMuch = false;
  hasSmallWindow = false;
  hasFaultyCode = false;
  hasBeenCancelled = false;

  constructor(key: string, workflow: WorkflowId, tenant: string) {
    this.key = key;
    this.workflow = workflow;
    this.tenant = tenant;
  }

  get root(): Case {
    return this.parent?.root ?? this;
  }

  /** "The same write" spans all the runs that have one home. */
  get home(): Chat | Case {
    return this.root.chat ?? this.root;
  }

  get depth(): number {
    return (this.parent?.depth ?? 0) + 1;
  }

  /** Itself and all its descendants. */
  get family(): Case[] {
    return [this, ...this.children.flatMap(({ family }) => family)];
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

  /** The case that a commit is for. A child gets one with its first commit. */
  of({ runId, record }: Commit): Case {
    const known = this.ofRun(runId);
    if (known) return known;
    const { ancestors, workflow } = (JSON.parse(record) as RunRecord).context.run;
    const above = ancestors?.at(-1);
    const parent = above && this.ofRun(above.runId);
    if (!parent) return this.namedIn(record);
    const child = new Case(`case-${this.all.length}`, workflow as WorkflowId, parent.tenant);
    Object.assign(child, { runId, parent, callId: above.callId });
    parent.children.push(child);
    this.all.push(child);
    return child;
  }

  ofRun(runId: unknown): Case | undefined {
    return this.all.find((known) => known.runId === runId);
  }
}
