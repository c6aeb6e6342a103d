import { writeFileSync } from "node:fs";

// A one-block Llama with random weights, in GGUF version 3: a header, typed metadata, a table of tensors, and their
// data on 32-byte boundaries, all little-endian. It gives llama-server something to run without a download.

const WIDTH = 64;
const HIDDEN = 96;
const ALIGNMENT = 32;

const VALUE_TYPE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };
const TOKEN_KIND = { normal: 1, unknown: 2, control: 3, byte: 6 };
const FLOAT32_TENSOR = 0;
const NEVER = -40;

type Scalar = Exclude<keyof typeof VALUE_TYPE, "array">;

class Bytes {
  readonly chunks: Buffer[] = [];
  length = 0;

  raw(chunk: Buffer) {
    this.chunks.push(chunk);
    this.length += chunk.length;
    return this;
  }
  uint32 = (value) => this.raw(Buffer.from(Uint32Array.of(value).buffer));
  int32 = (value) => this.raw(Buffer.from(Int32Array.of(value).buffer));
  uint64 = (value) => this.raw(Buffer.from(BigUint64Array.of(BigInt(value)).buffer));
  float32 = (value) => this.raw(Buffer.from(Float32Array.of(value).buffer));
  bool = (value) => this.raw(Buffer.of(value ? 1 : 0));
  string = (value) => this.uint64(Buffer.byteLength(value)).raw(Buffer.from(value));
  align = () => this.raw(Buffer.alloc(-this.length & (ALIGNMENT - 1)));
}

/** `lean` is added to the token's logit, so that the noise is ASCII, and strings, lists and turns soon end. */
function vocabulary() {
  const token = (text: string, kind: number, lean: number) => ({ text, kind, lean });
  const leanOf = (character: string) => {
    if (/["\]}]/.test(character)) return 2;
    // A list of tool calls goes on with "," and ends with "</tool_call>".
    if (character === "<") return 0.8;
    return /[a-z\d,]/.test(character) ? 0 : -3;
  };
  const printable = Array.from({ length: 94 }, (_, index) => String.fromCharCode(0x21 + index));
  const hex = (byte: number) => Buffer.of(byte).toString("hex").toUpperCase();
  return [
    token("<unk>", TOKEN_KIND.unknown, NEVER),
    token("<s>", TOKEN_KIND.control, NEVER),
    token("<|im_end|>", TOKEN_KIND.control, 1.2),
    token("<|im_start|>", TOKEN_KIND.control, NEVER),
    // Under a required tool choice the server allows any text until this marker, so noise must be able to reach it.
    token("<tool_call>\n", TOKEN_KIND.normal, 1.2),
    token("▁", TOKEN_KIND.normal, -2),
    ...printable.map((character) => token(character, TOKEN_KIND.normal, leanOf(character))),
    ...Array.from({ length: 256 }, (_, byte) => token(`<0x${hex(byte)}>`, TOKEN_KIND.byte, NEVER)),
  ];
}

// ChatML, with calls in <tool_call> tags. The server works out its tool grammar by rendering this.
const CHAT_TEMPLATE = [
  "{% if tools %}{{ '<|im_start|>system\\nYou may call:\\n' }}",
  "{% for tool in tools %}{{ tool | tojson }}{{ '\\n' }}{% endfor %}{{ '<|im_end|>\\n' }}{% endif %}",
  "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}{{ message.content or '' }}",
  "{% for call in message.tool_calls or [] %}",
  `{{ '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' }}`,
  "{{ call.function.arguments | tojson }}{{ '}\\n</tool_call>' }}",
  "{% endfor %}{{ '<|im_end|>\\n' }}{% endfor %}",
  "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}",
].join("");

function metadata(tokens: ReturnType<typeof vocabulary>): [string, Scalar, unknown][] {
  const idOf = (text: string) => tokens.findIndex((token) => token.text === text);
  return [
    ["general.architecture", "string", "llama"],
    ["general.name", "string", "noise"],
    ["llama.block_count", "uint32", 1],
    ["llama.context_length", "uint32", 32_768],
    ["llama.embedding_length", "uint32", WIDTH],
    ["llama.feed_forward_length", "uint32", HIDDEN],
    ["llama.attention.head_count", "uint32", 1],
    ["llama.attention.layer_norm_rms_epsilon", "float32", 1e-6],
    ["tokenizer.chat_template", "string", CHAT_TEMPLATE],
    ["tokenizer.ggml.model", "string", "llama"],
    ["tokenizer.ggml.tokens", "string", tokens.map(({ text }) => text)],
    ["tokenizer.ggml.token_type", "int32", tokens.map(({ kind }) => kind)],
    ["tokenizer.ggml.scores", "float32", tokens.map(() => 0)],
    ["tokenizer.ggml.unknown_token_id", "uint32", idOf("<unk>")],
    ["tokenizer.ggml.bos_token_id", "uint32", idOf("<s>")],
    ["tokenizer.ggml.eos_token_id", "uint32", idOf("<|im_end|>")],
    // With a leading space added to the text, the server refuses every request that has a grammar.
    ["tokenizer.ggml.add_space_prefix", "bool", false],
  ];
}

function tensors(tokens: ReturnType<typeof vocabulary>) {
  let state = 2463534242;
  const noise = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state / 2 ** 31) * 0.02;
  };
  const matrix = (columns: number, rows: number, firstColumn: (row: number) => number = noise) => ({
    shape: [columns, rows],
    values: Float32Array.from({ length: columns * rows }, (_, at) =>
      at % columns ? noise() : firstColumn(at / columns),
    ),
  });
  const norm = { shape: [WIDTH], values: new Float32Array(WIDTH).fill(1) };
  // Llama has no output bias. But if one channel dominates every embedding, normalising makes it about √WIDTH,
  // and the output weights on that channel serve as one.
  return Object.entries({
    token_embd: matrix(WIDTH, tokens.length, () => 1),
    "blk.0.attn_norm": norm,
    "blk.0.attn_q": matrix(WIDTH, WIDTH),
    "blk.0.attn_k": matrix(WIDTH, WIDTH),
    "blk.0.attn_v": matrix(WIDTH, WIDTH),
    "blk.0.attn_output": matrix(WIDTH, WIDTH),
    "blk.0.ffn_norm": norm,
    "blk.0.ffn_gate": matrix(WIDTH, HIDDEN),
    "blk.0.ffn_up": matrix(WIDTH, HIDDEN),
    "blk.0.ffn_down": matrix(HIDDEN, WIDTH),
    output_norm: norm,
    output: matrix(WIDTH, tokens.length, (row) => tokens[row].lean / Math.sqrt(WIDTH)),
  });
}

export function writeNoiseModel(path: string): void {
  const tokens = vocabulary();
  const entries = metadata(tokens);
  const weights = tensors(tokens);
  const head = new Bytes().raw(Buffer.from("GGUF")).uint32(3).uint64(weights.length).uint64(entries.length);
  const data = new Bytes();

  for (const [key, type, value] of entries) {
    head.string(key);
    if (Array.isArray(value)) head.uint32(VALUE_TYPE.array).uint32(VALUE_TYPE[type]).uint64(value.length);
    else head.uint32(VALUE_TYPE[type]);
    for (const item of [value].flat()) head[type](item);
  }
  for (const [name, { shape, values }] of weights) {
    head.string(`${name}.weight`).uint32(shape.length);
    for (const size of shape) head.uint64(size);
    head.uint32(FLOAT32_TENSOR).uint64(data.length);
    data.raw(Buffer.from(values.buffer)).align();
  }
  writeFileSync(path, Buffer.concat([...head.align().chunks, ...data.chunks]));
}
