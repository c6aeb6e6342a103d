import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { CheckResult } from "../../run/checks.ts";
import { escapeDisguises, splitAtDisguises } from "../disguises.ts";

const hex = (code: number): string => code.toString(16).toUpperCase().padStart(4, "0");

/** Somebody else's text. Nothing in it is hidden, and it can't reorder what stands around it. */
export function Text({ of }: { of: string }) {
  const codesOf = (run: string): string => Array.from(run, (one) => `U+${hex(one.codePointAt(0) ?? 0)}`).join(" ");
  const parts = splitAtDisguises(of).map((part, at) =>
    at % 2 ? <mark title="Invisible, or from another alphabet">{codesOf(part)}</mark> : part,
  );
  return <bdi dir="ltr">{parts}</bdi>;
}

/** JSON for a text field, which can't hold marks. */
export function editableJson(value: unknown): string {
  return escapeDisguises(JSON.stringify(value, null, 2) ?? "");
}

/** A value in full: text as it is, and anything else as JSON. */
export function Value({ label, of }: { label: string; of: unknown }) {
  if (of === undefined) return null;
  return (
    <figure class="value">
      <figcaption>
        <Text of={label} />
      </figcaption>
      <pre>
        <Text of={typeof of === "string" ? of : JSON.stringify(of, null, 2)} />
      </pre>
    </figure>
  );
}

export function Facts({ of }: { of: Record<string, string | undefined> }) {
  const given = Object.entries(of).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Text of={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export const Status = ({ of }: { of: string }) => <span class={`status tone-${of}`}>{of}</span>;

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

/** A message in which `this` is code. */
export const Message = ({ of }: { of: string }) => (
  <>
    {of.split("`").map((part, at) =>
      at % 2 ? (
        <code>
          <Text of={part} />
        </code>
      ) : (
        <Text of={part} />
      ),
    )}
  </>
);

export function Problem({ of }: { of?: string }) {
  if (!of) return null;
  return (
    <p role="alert" class="notice tone-failed">
      <Message of={of} />
    </p>
  );
}

/** Those that did not pass come first. */
export function Checks({ of }: { of: CheckResult[] }) {
  if (of.length === 0) return null;
  const check = ({ code, layer, status, onFail, owner, version }: CheckResult) => {
    const facts = [
      layer,
      status !== "passed" && `asks for ${onFail}`,
      owner && `rule of ${owner}`,
      version && `version ${version}`,
    ];
    return (
      <li>
        <span class={`status tone-${status === "passed" ? "accepted" : "failed"}`}>{status}</span>
        <code>{code}</code>
        <span class="muted small">{facts.filter(Boolean).join(", ")}</span>
      </li>
    );
  };
  return (
    <ul class="plain checks" aria-label="Checks">
      {of.toSorted((a, b) => Number(a.status === "passed") - Number(b.status === "passed")).map(check)}
    </ul>
  );
}

interface GaugeProps {
  label: ComponentChildren;
  text: string;
  share: number;
  tone?: string;
  /** Makes all of it a link. */
  href?: string;
}

export function Gauge({ label, text, share, tone = "running", href }: GaugeProps) {
  const Frame = href ? "a" : "div";
  return (
    <li>
      <Frame class={`gauge tone-${tone}`} href={href}>
        <span>{label}</span>
        <span class="muted">{text}</span>
        <span class="track">
          <span style={{ width: share > 0 ? `max(4px, ${Math.min(1, share) * 100}%)` : 0 }} />
        </span>
      </Frame>
    </li>
  );
}

interface DialogProps {
  title: ComponentChildren;
  kind?: "wide";
  buttons?: ComponentChildren;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, kind, buttons, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  return (
    <dialog
      ref={dialog}
      class={kind}
      aria-labelledby="dialog-title"
      onClose={onClose}
      onClick={(event) => event.target === dialog.current && close()}
    >
      <header>
        <h2 id="dialog-title">{title}</h2>
        {buttons}
        <button type="button" autofocus onClick={close}>
          Close
        </button>
      </header>
      {children}
    </dialog>
  );
}

interface ChoiceProps {
  label: string;
  value?: string;
  options: Record<string, string>;
  onChoose: (value: string) => void;
}

export function Choice({ label, value = "", options, onChoose }: ChoiceProps) {
  return (
    <label>
      {label}
      <select value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
        {Object.entries(options).map(([option, name]) => (
          <option key={option} value={option}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

export const anyOf = (names: readonly string[]): Record<string, string> =>
  Object.fromEntries([["", "All"], ...names.map((name) => [name, name])]);
