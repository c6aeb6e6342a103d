// A copy of the API sees the provider that was registered through its own version or a later one,
// and not through an earlier one. So Pawl carries the first, which serves every user of 1.x.
import { ProxyTracer, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api-1.0";
import type { LanguageModel, ModelOutcome } from "../base/model.ts";

// Spans in OpenTelemetry's GenAI conventions. They hold names, counts and codes: never a prompt, a reply or an error's text.

type Attributes = Record<string, string | number | boolean | undefined>;

export interface SpanPlan<T> {
  operation: "invoke_workflow" | "chat" | "execute_tool";
  subject: string;
  attributes: Attributes;
  /** An `error.type` among them marks the span as failed. */
  conclude(result: T): Attributes;
}

/** `plan` is asked only if somebody is listening. */
export function traced<T>(plan: () => SpanPlan<T>, work: () => Promise<T>): Promise<T> {
  // Asked each time, since a provider may be registered at any moment. Until then, the API gives a stand-in.
  const tracer = trace.getTracer("pawl");
  if (tracer instanceof ProxyTracer) return work();
  const { operation, subject, attributes, conclude } = plan();
  const kind = operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
  const options = { kind, attributes: { "gen_ai.operation.name": operation, ...attributes } };
  return tracer.startActiveSpan(`${operation} ${subject}`, options, async (span) => {
    let closing: Attributes = { "error.type": "_OTHER" };
    try {
      const result = await work();
      closing = conclude(result);
      return result;
    } finally {
      span.setAttributes(closing);
      if (closing["error.type"] !== undefined) span.setStatus({ code: SpanStatusCode.ERROR });
      span.end();
    }
  });
}

/** The AI SDK's names that differ from the conventions'. The host counts, so Claude on Vertex is Vertex. */
const PROVIDER_NAMES: [RegExp, string][] = [
  [/^(?:amazon-?|aws[.-])?bedrock/i, "aws.bedrock"],
  [/^(?:google[.-]?)?vertex/i, "gcp.vertex_ai"],
  [/^(?:google|gemini)\b/i, "gcp.gemini"],
  [/^azure[.-]?(?:ai[.-])?(?:inference|foundry)/i, "azure.ai.inference"],
  [/^azure\b/i, "azure.ai.openai"],
  [/^mistral\b/i, "mistral_ai"],
  [/^xai\b/i, "x_ai"],
  [/^moonshot/i, "moonshot_ai"],
  [/^(?:ibm[.-])?watsonx/i, "ibm.watsonx.ai"],
];

/** For the others, the AI SDK only adds the API: "openai.responses". */
export function providerNameOf({ provider }: LanguageModel): string | undefined {
  return PROVIDER_NAMES.find(([pattern]) => pattern.test(provider))?.[1] ?? provider.split(".")[0];
}

export function chatOutcome(outcome: ModelOutcome): Attributes {
  return {
    "gen_ai.usage.input_tokens": outcome.usage.inputTokens,
    "gen_ai.usage.output_tokens": outcome.usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": outcome.usage.cacheReadTokens,
    "gen_ai.usage.cache_write.input_tokens": outcome.usage.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": outcome.usage.reasoningTokens,
    "pawl.usage.estimated": outcome.usage.estimated,
    "error.type": outcome.ok ? undefined : outcome.failure.code,
  };
}
