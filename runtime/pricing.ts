import type { LanguageModel, TokenUsage } from "../base/model.ts";
import { dearest } from "../transport/gates/dearest.ts";
import type { Price } from "../transport/gates/meter.ts";
import { withDescendants } from "../workflow/children.ts";
import type { Workflow } from "../workflow/definition.ts";

/** What a harness can say of money before any run, when its price has a `unit`. */
export interface Pricing {
  readonly unit: NonNullable<Price["unit"]>;
  /**
   * The most that so many tokens in so many calls can cost, on the dearest model that the workflow or the harness
   * names. It is undefined if they name none. Models that `resolve` gives are not known.
   */
  worstCost(workflow: Workflow, most: { tokens: number; modelCalls: number }): number | undefined;
}

/** The models that a workflow's answers, routers and judges can go to, unless `resolve` gives another. */
export function modelsOf({ definition }: Workflow, harnessModel: LanguageModel | undefined): LanguageModel[] {
  const { stages, fallback, options } = definition;
  const judges = [...stages, ...(fallback ? [fallback] : [])].flatMap(({ checks }) =>
    checks.flatMap(({ judge }) => judge ?? []),
  );
  const routes = stages.flatMap((stage) => (stage.list ? [] : stage.routes.filter(({ owner }) => !owner)));
  const routers = stages.flatMap(({ router }) => router ?? []);
  const models = [...routes, ...routers, ...judges].flatMap(
    ({ model }) => model ?? options.model ?? harnessModel ?? [],
  );
  return [...new Set(models)];
}

export function pricingOf(price: Price | undefined, harnessModel: LanguageModel | undefined): Pricing | undefined {
  if (!price?.unit) return undefined;
  return {
    unit: price.unit,
    worstCost(workflow, { tokens, modelCalls }) {
      const models = withDescendants([workflow]).flatMap((each) => modelsOf(each, harnessModel));
      const costs = models.map(({ provider, modelId }) => {
        const attempt = { id: "", runId: "", workflow: workflow.id, provider, model: modelId };
        const priced = (usage: TokenUsage): number => Math.ceil(price(usage, attempt));
        const costOf = (inputTokens: number, outputTokens: number): number =>
          dearest({ inputTokens, outputTokens, estimated: true }, priced).cost;
        const allInput = costOf(tokens, 0);
        // Output is dearest beside a long prompt, which raises the tier.
        const allOutput = costOf(tokens, tokens) - allInput;
        // Each call is rounded up by itself, and may have a fee.
        return Math.max(allInput, allOutput) + modelCalls * (costOf(1, 0) + 1);
      });
      return costs.length > 0 ? Math.max(...costs) : undefined;
    },
  };
}
