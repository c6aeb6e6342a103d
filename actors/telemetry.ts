import type { ModelOutcome } from "../contract/model.ts";

// Spans in OpenTelemetry's GenAI conventions. They hold names, counts and codes: never a prompt, a reply or an error's text.

type Attributes = Record<string, string | number | boolean | undefined>;

interface Span {
  setAttributes(attributes: Attributes): unknown;
  setStatus(status: { code: number }): unknown;
  end(): void;
}

interface Registry {
  trace?: {
    getTracer(name: string): {
      startActiveSpan<T>(name: string, options: { kind: number; attributes: Attributes }, work: (span: Span) => T): T;
    };
  };
}

// Every copy of @opentelemetry/api 1.x shares its tracer provider under this key. Reading it there needs no import,
// so the package stays optional, costs nothing until a provider is registered, and survives bundling.
const REGISTRY = Symbol.for("opentelemetry.js.api.1");
const KINDS = { internal: 0, client: 2 };
const STATUS_ERROR = 2;

export interface SpanPlan<T> {
  operation: "invoke_workflow" | "chat" | "execute_tool";
  subject: string;
  attributes: Attributes;
  /** An `error.type` among them marks the span as failed. */
  conclude(result: T): Attributes;
}

/** `plan` is asked only if somebody is listening. */
export function traced<T>(plan: () => SpanPlan<T>, work: () => Promise<T>): Promise<T> {
  const provider = (globalThis as Record<symbol, Registry | undefined>)[REGISTRY]?.trace;
  if (!provider) return work();
  const { operation, subject, attributes, conclude } = plan();
  const kind = operation === "chat" ? KINDS.client : KINDS.internal;
  const options = { kind, attributes: { "gen_ai.operation.name": operation, ...attributes } };
  return provider.getTracer("pawl").startActiveSpan(`${operation} ${subject}`, options, async (span) => {
    let closing: Attributes = { "error.type": "_OTHER" };
    try {
      const result = await work();
      closing = conclude(result);
      return result;
    } finally {
      span.setAttributes(closing);
      if (closing["error.type"] !== undefined) span.setStatus({ code: STATUS_ERROR });
      span.end();
    }
  });
}

export function chatOutcome(outcome: ModelOutcome): Attributes {
  return {
    "gen_ai.usage.input_tokens": outcome.usage.inputTokens,
    "gen_ai.usage.output_tokens": outcome.usage.outputTokens,
    "pawl.usage.estimated": outcome.usage.estimated,
    "error.type": outcome.ok ? undefined : outcome.failure.code,
  };
}
