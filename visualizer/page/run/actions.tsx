import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { AwaitedCall, RunView, UnknownWrite, Wait } from "../../../run/result.ts";
import { isTerminal } from "../../../run/states.ts";
import type { Acted, Actions } from "../../api/actions.ts";
import { linkTo } from "../address.ts";
import { readJson } from "../inbox/editor.tsx";
import { refresh } from "../loading.ts";
import { Problem, Text, Value } from "../parts.tsx";
import { ask, useSending } from "../requests.ts";
import { store } from "../store.ts";
import { moment } from "../wording.ts";

const REFUSALS: Record<Exclude<Acted["answer"], "recorded">, string> = {
  not_waiting: "The run no longer waits for this.",
  expired: "The run has stopped waiting for this.",
  stale: "The run already has this answer, or is asking another question by now.",
  too_late: "No model call can follow, so the message would not be seen.",
  too_early: "The tool may still be at work, so nobody can say yet that nothing happened. Try again after its timeout.",
  already_completed: "The call already has its outcome, and keeps it.",
  invalid: "The outcome does not fit the tool, and the call is still pending.",
  not_found: "The run has no such call.",
  run_ended: "The run had already ended.",
};

type Button<Name extends keyof Actions> = [name: string, bodyOf: (text: string) => Actions[Name], kind?: string];

interface FormProps<Name extends keyof Actions> {
  runId: string;
  action: Name;
  /** Of the form's one text field. Left out: it has none. */
  label?: string;
  buttons: Button<Name>[];
}

export function ActionForm<Name extends keyof Actions>({ runId, action, label, buttons }: FormProps<Name>) {
  const [text, setText] = useState("");
  const [isStored, setStored] = useState(false);
  const { isSending, problem, send } = useSending();

  async function act(bodyOf: Button<Name>[1]): Promise<void> {
    setStored(false);
    const { answer, defect, started } = await ask<Acted>(`runs/${runId}/${action}`, bodyOf(text));
    if (answer !== "recorded") throw new Error(`Not recorded. ${REFUSALS[answer]}${defect ? `\n${defect}` : ""}`);
    if (started) return location.assign(linkTo("runs", started));
    setText("");
    setStored(true);
    await refresh();
  }

  const button = ([name, bodyOf, kind]: Button<Name>) => (
    <button type="button" class={kind} disabled={isSending} onClick={(click) => send(click, () => act(bodyOf))}>
      <Text of={name} />
    </button>
  );
  return (
    <div class="stack">
      {label && (
        <label>
          {label}
          <textarea rows={2} value={text} onInput={(event) => setText(event.currentTarget.value)} />
        </label>
      )}
      <Problem of={problem} />
      <div class="buttons">
        {buttons.map(button)}
        {isStored && <span class="muted small">Done.</span>}
      </div>
    </div>
  );
}

function required(text: string, what: string): string {
  if (!text.trim()) throw new Error(`Write ${what} first.`);
  return text;
}

function Need({
  title,
  runId,
  ownId,
  children,
}: {
  title: string;
  runId?: string;
  ownId: string;
  children: ComponentChildren;
}) {
  return (
    <section class="stack need" aria-label={title}>
      <h3>
        <Text of={title} /> {runId && runId !== ownId && <a href={linkTo("runs", runId)}>in another run</a>}
      </h3>
      {children}
    </section>
  );
}

export function Question({ runId, wait }: { runId: string; wait: Wait & { on: "clarification" } }) {
  const { question, questionNumber, options = [], askedBy } = wait;
  const buttons: Button<"answer">[] = [
    ["Answer", (text) => ({ answer: required(text, "an answer"), questionNumber }), "primary"],
    ...options.map((answer): Button<"answer"> => [answer, () => ({ answer, questionNumber })]),
  ];
  return (
    <Need title="A question" runId={askedBy} ownId={runId}>
      <Value label="Question" of={question} />
      <ActionForm runId={runId} action="answer" label="Your answer" buttons={buttons} />
    </Need>
  );
}

export function Unknown({ runId, write, isOpen }: { runId: string; write: UnknownWrite; isOpen: boolean }) {
  const { callId, tool, args, error, idempotencyKey } = write;
  function finding(happened: boolean, text: string): Actions["reconcile"] {
    if (!happened && text.trim()) throw new Error("An output goes with a write that happened. Clear it first.");
    const operator = store.getSnapshot().context.reviewer.id.trim() || undefined;
    return { callId, happened, operator, output: text.trim() ? readJson(text, "The output") : undefined };
  }
  const buttons: Button<"reconcile">[] = [
    ["It happened", (text) => finding(true, text)],
    ["It did not happen", (text) => finding(false, text)],
  ];
  return (
    <Need title={`${tool} may have happened`} runId={write.runId} ownId={runId}>
      <Value label="Its arguments" of={args} />
      <Value label="Its error" of={error} />
      <Value label="Its idempotency key" of={idempotencyKey} />
      {isOpen && (
        <ActionForm
          runId={runId}
          action="reconcile"
          label="If it happened, its output as JSON (optional)"
          buttons={buttons}
        />
      )}
    </Need>
  );
}

export function Pending({ runId, call }: { runId: string; call: AwaitedCall }) {
  const { callId, tool, args, expiresAt } = call;
  const buttons: Button<"complete">[] = [
    ["Complete", (text) => ({ callId, output: readJson(required(text, "the output"), "The output") }), "primary"],
    ["It failed", (text) => ({ callId, error: required(text, "why it had no effect") })],
  ];
  return (
    <Need title={`${tool} is pending`} runId={call.runId} ownId={runId}>
      <p class="muted small">Until {moment(expiresAt)}</p>
      <Value label="Its arguments" of={args} />
      <ActionForm
        runId={call.runId}
        action="complete"
        label="Its output as JSON, or why it surely had no effect"
        buttons={buttons}
      />
    </Need>
  );
}

function Fork({ runId }: { runId: string }) {
  // Asking again after an answer was lost gives the same fork.
  const [key] = useState(() => crypto.randomUUID());
  return (
    <section class="card controls" aria-label="Fork">
      <details>
        <summary>Fork the run</summary>
        <div class="stack">
          <p class="muted small">
            A new run goes on from this conversation, with a new budget. It calls your models and tools, and repeats no
            write without a person's approval.
          </p>
          <ActionForm runId={runId} action="fork" buttons={[["Fork it", () => ({ key }), "primary"]]} />
        </div>
      </details>
    </section>
  );
}

/** What can be done to a run, whatever it waits for or however it has ended. */
export function Controls({ view: { runId, status, ancestors } }: { view: RunView }) {
  if (isTerminal(status)) return ancestors || status === "rejected" ? null : <Fork runId={runId} />;
  return (
    <section class="card controls" aria-label="Controls">
      <details>
        <summary>Steer the run</summary>
        <ActionForm
          runId={runId}
          action="steer"
          label="A message for the model. It withdraws calls that have not started, and a candidate under review."
          buttons={[["Send", (text) => ({ message: required(text, "a message") }), "primary"]]}
        />
      </details>
      <details>
        <summary>Cancel the run</summary>
        <ActionForm
          runId={runId}
          action="cancel"
          label="Why (optional). Its child runs are cancelled too, and no write is undone."
          buttons={[["Cancel it", (text) => ({ note: text.trim() || undefined }), "danger"]]}
        />
      </details>
    </section>
  );
}
