import type { ApprovalRequest } from "../../../run/approval-request.ts";
import type { InboxRow, OpenedRequest, Revision } from "../../api/inbox.ts";
import type { Passage } from "../../api/passages.ts";
import { changeText, votesText } from "../../decisions.ts";
import { ancestryText } from "../../family.ts";
import { linkTo } from "../address.ts";
import { DecisionForm } from "./decision.tsx";
import { Ancestry } from "../family.tsx";
import { Blocks } from "../conversation/passage.tsx";
import { Pager } from "../lists.tsx";
import { PAGE_SIZE } from "../loading.ts";
import { Empty, Facts, Text, Value } from "../parts.tsx";
import { type Decided, type PageState, store } from "../store.ts";
import { moment } from "../wording.ts";

const DONE: Record<string, string> = {
  approve: "Approved",
  reject: "Rejected",
  revise: "Sent back",
  transfer: "Handed over",
};

const titleOf = ({ kind, tool }: Pick<InboxRow, "kind" | "tool">): string =>
  kind === "call" ? `Call ${tool}` : `Review a ${kind}`;

function Revised({ revision: { reviewer = "a reviewer", note, changes } }: { revision: Revision }) {
  return (
    <section class="stack notice tone-waiting" aria-label="Revision">
      <p>
        This replaces a request that <Text of={reviewer} /> revised.
      </p>
      <Value label="Their note" of={note} />
      <Value label="What has changed" of={changes.map((change) => changeText(change)).join("\n") || "Nothing."} />
    </section>
  );
}

function Background({ label, passage }: { label: string; passage?: Passage }) {
  if (!passage) return null;
  return (
    <figure class="value">
      <figcaption>{label}</figcaption>
      <Blocks passage={passage} />
    </figure>
  );
}

interface RequestProps extends OpenedRequest {
  request: ApprovalRequest;
  reviewer: PageState["reviewer"];
}

/** All that the digest covers, with nothing cut short, and what led to it. */
function Request({ request, input, said, revision, reviewer }: RequestProps) {
  const {
    runId,
    workflow,
    tenant,
    requester,
    by,
    role,
    duplicateOf,
    findings = [],
    calls = [],
    referrals = [],
  } = request;
  return (
    <article class="request">
      <header>
        <h2>
          <Text of={titleOf(request)} />
        </h2>
        <a href={linkTo("runs", runId)}>See its run</a>
      </header>
      <Ancestry of={request} />
      <Facts
        of={{
          Workflow: workflow,
          Tenant: tenant,
          "Asked by": requester ?? "no named actor",
          Needs: by ? "the requester" : `the role ${role}`,
          Quorum: votesText(request),
          Expires: moment(request.expiresAt),
        }}
      />
      {duplicateOf && <p class="notice tone-degraded">An identical call has already run: {duplicateOf}</p>}
      {[...referrals, ...findings].map(({ code, message }) => (
        <p class="notice tone-degraded">
          <code>{code}</code> <Text of={message} />
        </p>
      ))}
      <Background label="What the run was asked" passage={input} />
      <Background label="What the model said with the call" passage={said} />
      {revision && <Revised revision={revision} />}
      <div class="values">
        <Value label="Exact arguments" of={request.args} />
        <Value label="Candidate" of={request.candidate} />
        <Value label="Evidence" of={request.evidence} />
        {calls.map(({ tool, args, covered }) => (
          <Value label={covered ? "A call that this approves" : "A call that will ask again"} of={{ tool, args }} />
        ))}
      </div>
      <DecisionForm request={request} reviewer={reviewer} />
    </article>
  );
}

function Stored({ id, runId, decision, stillOpen }: Decided) {
  if (!stillOpen)
    return (
      <Empty title={DONE[decision] ?? ""}>
        The decision is stored. <a href={linkTo("runs", runId)}>Watch the run</a>
      </Empty>
    );
  if (stillOpen.id !== id)
    return (
      <Empty title="Corrected, and not yet approved">
        The correction needs an approval of its own. <a href={linkTo("inbox", stillOpen.id)}>Open the new request</a>
      </Empty>
    );
  return (
    <Empty title="Your approval is counted">
      The request stays open with <Text of={votesText(stillOpen) ?? ""} />.
      <button type="button" onClick={() => store.trigger.reopened()}>
        Back to the request
      </button>
    </Empty>
  );
}

/** No other request takes the place of one that closes: a click meant for one must not land on the next. */
function Opened({ address, loaded: { opened }, decided, reviewer }: PageState) {
  if (decided)
    return (
      <div role="status">
        <Stored {...decided} />
      </div>
    );
  if (!address.id) return <Empty title="Choose a request">You will see exactly what it would do.</Empty>;
  if (!opened) return null;
  if (!opened.request) return <Empty title="This request is not open">It was decided, or it expired.</Empty>;
  return <Request key={opened.request.digest} {...opened} request={opened.request} reviewer={reviewer} />;
}

export function Inbox(state: PageState) {
  const { address, loaded } = state;
  const { after } = address.query;
  const row = (request: InboxRow) => (
    <li key={request.id}>
      <a href={linkTo("inbox", request.id, { after })} aria-current={request.id === address.id}>
        <strong>
          <Text of={titleOf(request)} />
        </strong>
        <code class="gist">
          <Text of={request.gist} />
        </code>
        <span class="muted small">
          <Text
            of={[
              ancestryText(request),
              request.tenant,
              request.requester && `asked by ${request.requester}`,
              moment(request.openedAt),
              votesText(request),
            ]
              .filter(Boolean)
              .join(" · ")}
          />
        </span>
      </a>
    </li>
  );
  const isEmpty = loaded.inbox?.length === 0 && !address.id && !after;
  return (
    <>
      <header class="title">
        <div>
          <h1>Inbox</h1>
          <p class="muted small">Open requests, oldest first.</p>
        </div>
      </header>
      {isEmpty && (
        <div class="card">
          <Empty title="Nothing waits for a decision">
            A request shows here when a write or a result needs a person, and the approver answers "pending".
          </Empty>
        </div>
      )}
      {loaded.inbox && !isEmpty && (
        <div class={address.id ? "inbox is-open" : "inbox"}>
          <div>
            <ul class="card flush plain requests">{loaded.inbox.slice(0, PAGE_SIZE).map(row)}</ul>
            <Pager address={{ ...address, id: undefined }} rows={loaded.inbox} names={["Oldest", "Newer"]} />
          </div>
          <div class="card opened">
            <Opened {...state} />
          </div>
        </div>
      )}
    </>
  );
}
