import { edge } from "./edges.ts";
import { loadChart } from "./load.ts";
import { and, because, not, unannouncedRequest } from "./setup.ts";

/**
 * The only place where control flow is decided. Each list is tried from the top, and an event that finds no edge is
 * recorded as ignored. Guards are in `guards/`, actions in `actions/`, actors in `actors/`, contracts in `edges.ts`.
 * It is written as an XState config. `stepper.ts` follows it, and `xstate.ts` makes a machine of it.
 */
// biome-ignore format: one edge to a line reads like the diagram.
export const chart = loadChart({
  id: "controlLoop",
  initial: "received",

  states: {
    received: {
      description: "The request has an identity, and nothing about it is trusted yet.",
      invoke: { src: "admission" },
      on: {
        "request.admitted": { target: "admitted", actions: "recordInput", meta: edge.admit },
        "request.refused": { target: "rejected", actions: "recordCause", meta: edge.refuseRequest },
      },
    },

    admitted: {
      description: "Input and authority are valid. The current stage needs a route.",
      invoke: { src: "routing" },
      on: {
        "input.incomplete": [
          { guard: "canAffordQuestion", target: "awaitingClarification", actions: ["recordMissingInput", "askRequester"], meta: edge.askForInput },
          { target: "recoverable", actions: "recordMissingInput", meta: edge.lackInput },
        ],
        "routes.assessed": [
          { guard: and(["hasNoRoute", "hasOwner"]), target: "transferred", actions: because("no_eligible_route"), meta: edge.transferUnroutable },
          { guard: "hasNoRoute", target: "rejected", actions: because("no_eligible_route"), meta: edge.rejectUnroutable },
          { guard: "isRouteEvident", target: "routed", actions: "takeFirstRoute", meta: edge.takeFirstRoute },
          { guard: "isProposalEligible", target: "routed", actions: "takeProposedRoute", meta: edge.takeProposedRoute },
          { guard: "needsRouter", target: "prepared", actions: "consultRouter", meta: edge.consultRouter },
          { guard: "isSafeRouteEligible", target: "routed", actions: "takeSafeRoute", meta: edge.takeSafeRoute },
          { guard: "canAffordQuestion", target: "awaitingClarification", actions: ["recordAmbiguity", "askRequester"], meta: edge.askForRoute },
          { target: "recoverable", actions: "recordAmbiguity", meta: edge.lackRoute },
        ],
      },
    },

    routed: {
      description: "One eligible route is chosen. Its context and prompt are being assembled.",
      invoke: { src: "preparation" },
      on: {
        "prompt.ready": { target: "prepared", actions: "recordPrompt", meta: edge.prepare },
        "route.reserved": { target: "transferred", actions: "recordHumanRoute", meta: edge.transferToPeople },
        "calls.proposed": { target: "screening", actions: "openTurn", meta: edge.listCalls },
        "preparation.failed": { target: "recoverable", actions: "recordPreparationFailure", meta: edge.failPreparation },
      },
    },

    prepared: {
      description: "A model call is wanted. Nothing is sent until guards, budget and breaker allow it.",
      invoke: { src: "clearance" },
      always: { guard: "isPromptOutdated", target: "admitted", actions: ["endPostponement", "dropOutdated"], meta: edge.renewPrompt },
      on: {
        "request.blocked": [
          { guard: "mayRetryCheck", actions: "postponeCheck", meta: edge.postponeRequest },
          { guard: "isSummarising", target: "prepared", reenter: true, actions: "forgoSummary", meta: edge.forgoBlockedSummary },
          { target: "rejected", actions: "recordCause", meta: edge.blockRequest },
        ],
        "preparation.failed": { target: "recoverable", actions: "recordPreparationFailure", meta: edge.failResolution },
        "request.oversized": [
          { guard: and(["canAffordCompaction", "needsSummary"]), target: "prepared", reenter: true, actions: "consultSummariser", meta: edge.consultSummariser },
          { guard: "canAffordCompaction", target: "prepared", reenter: true, actions: "compact", meta: edge.compact },
          { target: "recoverable", actions: "recordCompactionShortfall", meta: edge.lackCompaction },
        ],
        "request.built": [
          { guard: "missesSteer", target: "prepared", reenter: true, actions: "withdrawCandidate", meta: edge.rebuildRequest },
          { guard: not("canAffordRequest"), target: "recoverable", actions: "recordRequestShortfall", meta: edge.lackBudget },
          { guard: "isRequestRepeated", target: "recoverable", actions: "recordRepeatedRequest", meta: edge.refuseRepetition },
          { guard: "isBreakerOpen", target: "recoverable", actions: because("breaker_open"), meta: edge.tripBreaker },
          { guard: "isThrottled", target: "recoverable", actions: "recordThrottling", meta: edge.holdBack },
          { target: "invoking", actions: "openAttempt", meta: edge.invoke },
        ],
      },
    },

    invoking: {
      description: "One counted attempt is in flight. Only its own reply can advance the run.",
      invoke: { src: "invocation" },
      on: {
        "model.replied": [
          { guard: "isConsultingRouter", target: "admitted", actions: ["closeAttempt", "recordReply"], meta: edge.hearRouter },
          { guard: "isSummarising", target: "prepared", actions: ["closeAttempt", "recordSummary"], meta: edge.hearSummariser },
          { target: "validating", actions: ["noteSize", "closeAttempt", "recordReply"], meta: edge.receiveReply },
        ],
        "model.failed": { target: "recoverable", actions: ["closeAttempt", "keepPaused", "recordModelFailure"], meta: edge.failAttempt },
        "worker.lost": { guard: "canAffordTakeover", target: "recoverable", actions: ["spendTakeover", "writeOffAttempt", because("worker_lost", "replay")], meta: edge.loseAttempt },
      },
    },

    validating: {
      description: "A candidate is being checked, layer by layer. It is a proposal until then.",
      invoke: { src: "validation" },
      on: {
        "calls.proposed": { target: "screening", actions: "openTurn", meta: edge.proposeCalls },
        "candidate.checked": [
          { guard: "mayRetryCheck", actions: "postponeCheck", meta: edge.postponeVerdict },
          { guard: "hasHardFailure", target: "rejected", actions: "recordCheckFailure", meta: edge.rejectCandidate },
          { guard: "asksForTransfer", target: "transferred", actions: ["recordCandidate", "recordCheckFailure"], meta: edge.transferCandidate },
          { guard: "isSteered", target: "prepared", actions: "withdrawCandidate", meta: edge.withdrawCandidate },
          { guard: "hasSoftFailure", target: "recoverable", actions: ["recordCandidate", "recordCheckFailure", "keepForWaiver"], meta: edge.findDefect },
          { guard: "needsJudge", target: "prepared", actions: ["recordCandidate", "consultJudge"], meta: edge.consultJudge },
          { guard: and(["asksForReview", "canAffordApproval"]), target: "awaitingApproval", actions: ["recordCandidate", "requestReview"], meta: edge.requestReview },
          { guard: "asksForReview", target: "recoverable", actions: ["recordCandidate", "recordApprovalShortfall"], meta: edge.lackReview },
          { guard: and(["passedEveryCheck", "isOffNormalPath"]), target: "degraded", actions: ["recordCandidate", "labelDegraded"], meta: edge.degrade },
          { guard: and(["passedEveryCheck", "hasMoreStages"]), target: "admitted", actions: ["recordCandidate", "passStage", "enterNextStage"], meta: edge.passStage },
          { guard: "passedEveryCheck", target: "accepted", actions: ["recordCandidate", "passStage"], meta: edge.accept },
        ],
      },
    },

    recoverable: {
      description: "A classified failure is at hand. Another attempt must be eligible, changed and affordable.",
      entry: "startBackoff",
      exit: "endWait",
      after: {
        backoff: [
          { guard: "mayReplay", target: "prepared", actions: "spendReplay", meta: edge.replay },
          { guard: "mayWaitItsTurn", target: "prepared", actions: "spendThrottle", meta: edge.wait },
        ],
      },
      always: [
        { guard: "mayRepair", target: "prepared", actions: "spendRepair", meta: edge.repair },
        { guard: "mayRegenerate", target: "prepared", actions: "spendRegeneration", meta: edge.regenerate },
        { guard: "mayCompact", target: "prepared", actions: "retrySmaller", meta: edge.retrySmaller },
        { guard: and([not("mayResend"), "isSummarising"]), target: "prepared", actions: "forgoSummary", meta: edge.forgoSummary },
        { guard: "mayReprepare", target: "routed", actions: "spendReprepare", meta: edge.reprepare },
        { guard: "mayReplan", target: "routed", actions: "spendReplan", meta: edge.replan },
        { guard: "mayClarify", target: "awaitingClarification", actions: ["rememberFailure", "askRequester"], meta: edge.clarify },
        { guard: "mayReroute", target: "admitted", actions: "spendReroute", meta: edge.reroute },
        { guard: and([not("mayResend"), "mayFallBack"]), target: "fallingBack", actions: ["giveUp", "startFallback"], meta: edge.fallBack },
        { guard: and([not("mayResend"), "mayAskForWaiver", "canAffordApproval"]), target: "awaitingApproval", actions: ["giveUp", "requestWaiver"], meta: edge.requestWaiver },
        { guard: and([not("mayResend"), "hasOwner"]), target: "transferred", actions: "giveUp", meta: edge.transferStuck },
        { guard: not("mayResend"), target: "failed", actions: "giveUp", meta: edge.fail },
      ],
    },

    fallingBack: {
      description: "The declared fallback runs, once. What it gives is checked like any candidate.",
      invoke: { src: "fallback" },
      on: {
        "fallback.produced": { target: "validating", actions: "recordFallback", meta: edge.receiveFallback },
        "fallback.delegated": { target: "awaitingCompletion", actions: "startFallbackChild", meta: edge.delegateFallback },
        "fallback.failed": { target: "recoverable", actions: "recordFallbackFailure", meta: edge.failFallback },
      },
    },

    screening: {
      description: "Tool calls go through name, arguments, risk and guardrails, before anyone is asked.",
      entry: "awaitScreening",
      exit: "endPostponement",
      invoke: { src: "screening" },
      on: {
        "calls.screened": [
          { guard: "mayRetryCheck", actions: "postponeCheck", meta: edge.postponeScreening },
          { actions: "recordScreening", meta: edge.screen },
        ],
        "preparation.failed": [
          { guard: "hasPendingCalls", target: "awaitingCompletion", actions: "awaitOutcomes", meta: edge.putOffScreening },
          { target: "recoverable", actions: ["abandonTurn", "recordPreparationFailure"], meta: edge.failScreening },
        ],
        "approval.decided": { guard: "decidesCall", target: "screening", reenter: true, actions: "decideCall", meta: edge.rescreen },
      },
      always: [
        { guard: "isEnding", target: "stopping", meta: edge.stopTurn },
        { guard: "hasUnknownWrite", target: "awaitingReconciliation", meta: edge.askOperatorLater },
        { guard: and(["isScreened", not("canAffordTurn"), "hasPendingCalls"]), target: "awaitingCompletion", meta: edge.awaitBudget },
        { guard: and(["isScreened", not("canAffordTurn")]), target: "recoverable", actions: ["recordTurnShortfall", "abandonTurn"], meta: edge.lackCallBudget },
        { guard: and(["isScreened", "hasReadyReads"]), target: "dispatching", actions: "dispatchReads", meta: edge.dispatchReads },
        { guard: and(["isScreened", "needsReservation"]), target: "reserving", actions: "nameReservation", meta: edge.reserve },
        { guard: and(["isScreened", "hasUnaskedCalls", not("isNextCallReserved")]), target: "awaitingApproval", actions: "requestCallApprovals", meta: edge.requestCallApprovals },
        { guard: and(["isScreened", "isNextCallGranted"]), target: "dispatching", actions: "consumeGrant", meta: edge.dispatchWrite },
        { guard: and(["isScreened", "hasOpenRequests"]), target: "awaitingApproval", meta: edge.awaitDecisions },
        { guard: and(["isScreened", "hasPendingCalls"]), target: "awaitingCompletion", meta: edge.awaitCompletions },
        { guard: and(["isScreened", "isTurnComplete", "isOffNormalPath"]), target: "fallingBack", meta: edge.endFallbackChild },
        { guard: and(["isScreened", "isTurnComplete", "isCallsStage"]), target: "validating", meta: edge.endCallsStage },
        { guard: and(["isScreened", "isTurnComplete", "isGoingInCircles", "wasWarned"]), target: "recoverable", actions: because("no_progress"), meta: edge.stopCircling },
        { guard: and(["isScreened", "isTurnComplete", "isGoingInCircles"]), target: "prepared", actions: "warnOfRepetition", meta: edge.warnOfCircling },
        { guard: and(["isScreened", "isTurnComplete"]), target: "prepared", actions: "noteProgress", meta: edge.nextTurn },
      ],
    },

    reserving: {
      description: "The next call is held against `once` and its cap, which span all runs.",
      invoke: { src: "reservation" },
      on: {
        "call.reserved": [
          { guard: "isNameTaken", target: "screening", actions: "denyDuplicate", meta: edge.denyDuplicate },
          { guard: not("isReserved"), target: "screening", actions: "referToPerson", meta: edge.referToPerson },
          { guard: "isNextCallAutomatic", target: "screening", actions: ["grantByRule", "markReserved"], meta: edge.approveByRule },
          { target: "screening", actions: "markReserved", meta: edge.holdReservation },
        ],
      },
    },

    dispatching: {
      description: "Reads run together, or one write runs alone, its grant already consumed.",
      invoke: { src: "dispatch" },
      on: {
        "calls.settled": { actions: "recordOutcomes", meta: edge.recordOutcomes },
        "worker.lost": [
          { guard: "canAffordTakeover", actions: ["spendTakeover", "loseCalls"], meta: edge.loseCalls },
          { guard: "isTransactionOpen", actions: ["recordTakeoverShortfall", "deferFailure", "loseCalls"], meta: edge.loseTransaction },
        ],
      },
      always: [
        { guard: "mustCloseTransaction", target: "dispatching", reenter: true, actions: "closeTransaction", meta: edge.closeTransaction },
        { guard: and(["isEnding", "hasLiveChildren", not("isWriteInFlight")]), target: "stopping", meta: edge.stopDispatch },
        { guard: and(["isDispatchOver", "isCancelPending"]), target: "cancelled", meta: edge.finishCancelling },
        { guard: and(["isDispatchOver", "isFailurePending"]), target: "failed", meta: edge.finishFailing },
        { guard: and(["isDispatchOver", "isTransferPending"]), target: "transferred", meta: edge.finishTransferring },
        { guard: and(["isDispatchOver", "mayRepeatCalls"]), target: "dispatching", reenter: true, actions: "repeatCalls", meta: edge.repeatCalls },
        { guard: and(["isDispatchOver", "hasUnknownWrite"]), target: "awaitingReconciliation", meta: edge.askOperator },
        { guard: "isDispatchOver", target: "screening", actions: "failUnknownReads", meta: edge.returnOutcomes },
      ],
    },

    stopping: {
      description: "The run is to end. Its children are cancelled, and it ends after the last of them.",
      entry: ["abandonTurn", "endPostponement"],
      always: [
        { guard: and([not("hasLiveChildren"), "isCancelPending"]), target: "cancelled", meta: edge.cancelAfterChildren },
        { guard: and([not("hasLiveChildren"), "isFailurePending"]), target: "failed", meta: edge.failAfterChildren },
        { guard: and([not("hasLiveChildren"), "isTransferPending"]), target: "transferred", meta: edge.transferAfterChildren },
      ],
    },

    awaitingClarification: {
      description: "Only the requester can supply what is missing.",
      entry: "startClarification",
      exit: "endWait",
      on: {
        "clarification.answered": { guard: "isAnswerCurrent", target: "admitted", actions: "recordAnswer", meta: edge.receiveAnswer },
      },
      after: {
        patience: { target: "cancelled", actions: because("clarification_expired"), meta: edge.expireQuestion },
      },
    },

    awaitingApproval: {
      description: "A decision is wanted on exactly what the request binds. Silence never approves.",
      exit: "endPostponement",
      invoke: { src: "approval", input: unannouncedRequest },
      always: { guard: "hasTurnChanged", target: "screening", meta: edge.reviewTurn },
      on: {
        "run.steered": { guard: and(["maySteer", not("isAboutCalls")]), target: "prepared", actions: ["recordSteer", "withdrawCandidate"], meta: edge.withdrawReview },
        "approver.notified": { target: "awaitingApproval", reenter: true, actions: "markAnnounced", meta: edge.announce },
        "approver.failed": [
          { guard: "isAboutCalls", target: "screening", actions: "denyUnanswered", meta: edge.denyUnansweredCall },
          { guard: "hasOwner", target: "transferred", actions: ["closeDecided", "recordCause"], meta: edge.transferUnanswered },
          { target: "rejected", actions: ["closeDecided", "recordCause"], meta: edge.rejectUnanswered },
        ],
        "approval.decided": [
          { guard: and(["isApproverOverreaching", "isAboutCalls"]), target: "screening", actions: "denyUnanswered", meta: edge.denyOverreach },
          { guard: and(["isApproverOverreaching", "hasOwner"]), target: "transferred", actions: ["closeDecided", because("approver_error")], meta: edge.transferOverreach },
          { guard: "isApproverOverreaching", target: "rejected", actions: ["closeDecided", because("approver_error")], meta: edge.rejectOverreach },
          { guard: "isShortOfQuorum", target: "awaitingApproval", reenter: true, actions: "countVote", meta: edge.countVote },
          { guard: and(["needsNewReview", "canAffordApproval"]), target: "awaitingApproval", reenter: true, actions: "reviewCorrection", meta: edge.reviewCorrection },
          { guard: "decidesCall", target: "screening", actions: "decideCall", meta: edge.decideCall },
          { guard: and(["isApproved", "mayRetryCheck"]), actions: "postponeCheck", meta: edge.postponeApproval },
          { guard: and(["isApproved", "failsHardCheckAgain"]), target: "rejected", actions: ["closeDecided", "recordRecheckFailure"], meta: edge.rejectOnRecheck },
          { guard: and(["isApproved", "isOffNormalPath"]), target: "degraded", actions: ["acceptReviewed", "labelDegraded"], meta: edge.approveDegraded },
          { guard: and(["isApproved", "hasMoreStages"]), target: "admitted", actions: ["acceptReviewed", "passStage", "enterNextStage"], meta: edge.approveStage },
          { guard: "isApproved", target: "accepted", actions: ["acceptReviewed", "passStage"], meta: edge.approve },
          { guard: and(["needsRevision", "mayRevise"]), target: "prepared", actions: ["closeForRevision", "recordDecision", "spendRepair"], meta: edge.revise },
          { guard: "needsRevision", target: "recoverable", actions: ["closeForRevision", "recordDecision"], meta: edge.lackRevision },
          { guard: "isRefused", target: "rejected", actions: ["closeDecided", "recordDecision"], meta: edge.refuse },
        ],
      },
      after: {
        expiry: [
          { guard: "isAboutCalls", target: "screening", actions: "denyExpired", meta: edge.expireCall },
          { guard: "hasOwner", target: "transferred", actions: ["closeExpired", because("approval_expired")], meta: edge.transferExpired },
          { target: "cancelled", actions: ["closeExpired", because("approval_expired")], meta: edge.cancelExpired },
        ],
      },
    },

    awaitingCompletion: {
      description: "Calls are pending on their tokens or their child runs. No process is held.",
      always: { guard: "hasTurnChanged", target: "screening", meta: edge.resumeTurn },
    },

    awaitingReconciliation: {
      description: "A write may have happened, and can't safely be repeated. Someone has to look.",
      entry: "startReconciliation",
      exit: "endWait",
      always: { guard: "needsNoOperator", target: "screening", meta: edge.releaseOperator },
      on: {
        "call.reconciled": { guard: "isReconciliationValid", target: "screening", actions: "recordReconciliation", meta: edge.reconcile },
        "receipt.arrived": { guard: "settlesUnknownWrite", target: "screening", actions: "recordLateReceipt", meta: edge.receiveLateReceipt },
      },
      after: {
        patience: [
          { guard: "hasLiveChildren", target: "stopping", actions: [because("reconciliation_expired"), "deferFailure"], meta: edge.stopUnreconciled },
          { target: "failed", actions: because("reconciliation_expired"), meta: edge.expireReconciliation },
        ],
      },
    },

    accepted: { type: "final", entry: "closeRun", description: "Every check passed, or a reviewer approved what asked for review." },
    degraded: { type: "final", entry: "closeRun", description: "A fallback or a waiver gave less than was asked, under a label." },
    rejected: { type: "final", entry: "closeRun", description: "A guard, a hard check, the model or a reviewer said no." },
    failed: { type: "final", entry: "closeRun", description: "No attempt was left, and no other way out was declared." },
    cancelled: { type: "final", entry: "closeRun", description: "It was cancelled or superseded, or a wait ran out." },
    transferred: { type: "final", entry: "closeRun", description: "A named owner has the case, with the evidence and a due time." },
  },

  // From any live state. A write in flight is waited for, so that its receipt is kept, and so are children.
  on: {
    "run.cancelled": [
      { guard: and(["mustWaitToEnd", not("isEnding")]), actions: ["recordCause", "deferCancellation"], meta: edge.deferCancellation },
      { guard: not("isEnding"), target: ".cancelled", actions: "recordCause", meta: edge.cancel },
    ],
    "approval.decided": [
      { guard: and(["isHandedOver", "mustWaitToEnd"]), actions: ["closeDecided", "recordDecision", "deferTransfer"], meta: edge.deferTransfer },
      { guard: "isHandedOver", target: ".transferred", actions: ["closeDecided", "recordDecision"], meta: edge.handOver },
      { guard: "isShortOfQuorum", actions: "countVote", meta: edge.countSiblingVote },
      { guard: "decidesCall", actions: "decideCall", meta: edge.decideSibling },
    ],
    "worker.lost": [
      { guard: "canAffordTakeover", actions: "spendTakeover", meta: edge.takeOver },
      { guard: "hasLiveChildren", target: ".stopping", actions: ["recordTakeoverShortfall", "deferFailure"], meta: edge.stopAfterTakeovers },
      { target: ".failed", actions: "recordTakeoverShortfall", meta: edge.exhaustTakeovers },
    ],
    "receipt.arrived": { guard: "contradictsOperator", actions: "overruleOperator", meta: edge.overruleOperator },
    "call.completed": [
      { guard: "completesCall", actions: "completeCall", meta: edge.completeCall },
      { guard: "contradictsOperator", actions: "overruleOperator", meta: edge.completeAfterAll },
    ],
    "child.moved": { guard: "isChildNews", actions: "noteChild", meta: edge.noteChild },
    "run.steered": { guard: "maySteer", actions: "recordSteer", meta: edge.steer },
    "actor.faulted": [
      { guard: "mayRetryCheck", actions: "postponeCheck", meta: edge.postponeFault },
      { guard: "hasLiveChildren", target: ".stopping", actions: ["recordFault", "deferFailure"], meta: edge.stopAfterFault },
      { target: ".failed", actions: "recordFault", meta: edge.fault },
    ],
    "run.migrated": { actions: "migrateRun", meta: edge.migrate },
  },
  after: {
    postponement: { actions: "endPostponement", meta: edge.retryCheck },
    completion: { actions: "expireCompletions", meta: edge.expireCompletion },
    lifetime: [
      { guard: "mustWaitToEnd", actions: [because("lifetime_exceeded"), "deferFailure"], meta: edge.deferLifetime },
      { target: ".failed", actions: because("lifetime_exceeded"), meta: edge.expireLifetime },
    ],
  },
});
