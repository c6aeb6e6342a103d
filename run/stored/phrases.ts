// Most of what Pawl writes about a routine step is the same in every run: the names of fields, edges and reasons. So its
// own JSON is stored with each of these phrases replaced by a backtick and one character. This is done to the text, and
// undone exactly, whatever the text means: a change to the chart can make an entry longer, but never changes an old one.
//
// The list is part of the stored format. Once released, no phrase may be changed, moved or added without a new format.

const MARK = "^";

// biome-ignore format: related phrases share a line.
const PHRASES = [
  "`",
  // The first event of a log entry.
  '[{"w":"', '","wv":', ',"h":"controlLoop@2","v":', ',"h":"controlLoop@2","x":"', ',"n":', ',"p":"', '","ro":"', '","pr":"', '","c":"',
  ',"e":"admit","f":"received","t":"admitted","g":"request.admitted","o":"policy","r":"request_valid","at":',
  ',"e":"receiveReply","f":"invoking","t":"validating","g":"model.replied","r":"reply_received","at":',
  ',"e":"recordOutcomes","f":"dispatching","t":"dispatching","g":"calls.settled","o":"tool","r":"calls_settled","at":',
  // The events that follow it.
  '},{"e":"takeFirstRoute","t":"routed","g":"routes.assessed","o":"harness","r":"first_eligible"',
  '},{"e":"prepare","t":"prepared","g":"prompt.ready","r":"prompt_ready"',
  '},{"e":"invoke","t":"invoking","g":"request.built","r":"request_cleared"',
  '},{"e":"proposeCalls","t":"screening","g":"calls.proposed","r":"calls_proposed"',
  '},{"e":"screen","g":"calls.screened","o":"policy","r":"calls_screened"',
  '},{"e":"dispatchReads","t":"dispatching","o":"harness","r":"calls_cleared"',
  '},{"k":"call","e":null', ',"r":"call_succeeded"',
  '},{"k":"transition","e":"returnOutcomes","t":"screening","o":"harness","r":"calls_settled"',
  '},{"e":"nextTurn","t":"prepared","o":"harness","r":"calls_settled"',
  '},{"e":"accept","t":"accepted","g":"candidate.checked","o":"policy","r":"',
  ',"at":',
  // Attempts.
  ',"a":{"t":"first","i":"', ',"a":{"t":"turn","i":"', '","m":"', '","r":"', '","p":"', '","e":"', '"},"u":[', ',false],"ev":{"reply":"',
  // Budgets.
  ',"b":{', ',"d":{', '"activeMs":', ',"modelCalls":', '"modelCalls":', ',"tokens":', '"tokens":', ',"toolCalls":', '"toolCalls":',
  ',"repairs":2,"replays":2,"clarifications":2,"regenerations":1,"reprepares":1,"replans":1,"reroutes":1,"approvals":10,"takeovers":5,"throttles":60,"checkRetries":5,"compactions":100,"steers":10,"activeMs":3600000,"lifetimeMs":1209600000}',
  // Checks.
  ',"ch":[{"code":"personal_data","layer":"admissibility","status":"passed","onFail":"reject"}]',
  ',"ch":[{"code":"', '"},{"code":"', '","layer":"', '","status":"passed","onFail":"',
  // Calls, in the log.
  ',"cl":{"id":"', '","toolCallId":"', '","tool":"', '","result":"', '"},"redacted":{"args":"', '","output":"',
  '","risk":"read","status":"running","refs":{"args":"', '","risk":"read","status":"succeeded","refs":{"args":"',
  // Earlier turns of calls.
  '{"previous":"', '","stage":', ',"reply":"', '","calls":[{"toolCallId":"', '"},{"toolCallId":"', '","input":"', '","id":"',
  '","status":"succeeded","risk":"read","gated":false,"args":"', '","fingerprint":"', '","policy":"',
  '","idempotent":false,"timeoutMs":60000,"dispatches":1,"deadlineAtMs":', ',"result":"', '","repeat":false,"settledAtMs":',
];

/** From "#" on, so that no code is a space or a quotation mark. */
const codeAt = (index: number): string => `\`${String.fromCharCode(35 + index)}`;
const codes = new Map(PHRASES.map((phrase, index) => [phrase, codeAt(index)]));
const phrases = new Map(PHRASES.map((phrase, index) => [codeAt(index), phrase]));

const longestFirst = PHRASES.toSorted((a, b) => b.length - a.length);
const ANY_PHRASE = new RegExp(longestFirst.map((phrase) => phrase.replace(/[[\]{}.]/g, "\\$&")).join("|"), "g");

export function shorten(json: string): string {
  return MARK + json.replace(ANY_PHRASE, (phrase) => codes.get(phrase) ?? phrase);
}

/** Text that was never shortened comes back as it is. */
export function lengthen(text: string): string {
  return text.startsWith(MARK) ? text.slice(MARK.length).replace(/`./g, (code) => phrases.get(code) ?? code) : text;
}

/** Edits the JSON that a text stands for, and keeps it short if it was. A phrase can hide the quotes around a value. */
export function editLengthened(text: string, edit: (json: string) => string): string {
  return text.startsWith(MARK) ? shorten(edit(lengthen(text))) : edit(text);
}
