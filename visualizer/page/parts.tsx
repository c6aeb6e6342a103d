import type { ComponentChildren } from "preact";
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
      <figcaption>{label}</figcaption>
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

export function Gauge(props: { label: ComponentChildren; text: string; share: number; tone?: string }) {
  return (
    <li class={`gauge tone-${props.tone ?? "running"}`}>
      <span>{props.label}</span>
      <span class="muted">{props.text}</span>
      <span class="track">
        <span style={{ width: props.share > 0 ? `max(4px, ${Math.min(1, props.share) * 100}%)` : 0 }} />
      </span>
    </li>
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
