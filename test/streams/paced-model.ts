import type { LanguageModel } from "pawl";

export interface PacedCall {
  signal: AbortSignal;
  say(text: string): void;
  /** Sends any part of the provider specification, such as reasoning or a source. */
  send(part: object): void;
  finish(): void;
  /** Ends the stream with no finish, as a dropped connection does. */
  breakOff(): void;
}

/** A stand-in for a model, whose words come when the test says so. */
export function pacedModel() {
  const slots: { promise: Promise<PacedCall>; fill(call: PacedCall): void }[] = [];
  const slot = (index: number) => {
    let fill!: (call: PacedCall) => void;
    return (slots[index] ??= { promise: new Promise((resolve) => (fill = resolve)), fill });
  };
  let count = 0;
  const model: LanguageModel = {
    specificationVersion: "v3",
    provider: "paced",
    modelId: "paced",
    doGenerate: () => Promise.reject(new Error("This model only streams.")),
    async doStream({ abortSignal: signal }: { abortSignal: AbortSignal }) {
      const start = (controller: ReadableStreamDefaultController) => {
        controller.enqueue({ type: "text-start", id: "0" });
        slot(count++).fill({
          signal,
          say: (delta) => controller.enqueue({ type: "text-delta", id: "0", delta }),
          send: (part) => controller.enqueue(part),
          breakOff: () => controller.close(),
          finish() {
            const usage = { inputTokens: { total: 5 }, outputTokens: { total: 5 } };
            controller.enqueue({ type: "text-end", id: "0" });
            controller.enqueue({ type: "finish", finishReason: { unified: "stop", raw: "stop" }, usage });
            controller.close();
          },
        });
      };
      return { stream: new ReadableStream({ start }) };
    },
  };
  return { model, call: (index = 0) => slot(index).promise, callCount: () => count };
}
