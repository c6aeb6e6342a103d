import { Case } from "./cases.ts";
import type { People } from "./people.ts";
import { Chat } from "./thread-oracle.ts";
import type { WorkflowId } from "./workflows.ts";
import { START_MS, STORM_MS, TENANTS, type World } from "./world.ts";

// What people say in threads, and when. Both tenants give their thread the same id.

function addTurn(world: World, chat: Chat, workflow: WorkflowId): Case {
  const subject = new Case(`case-${world.cases.all.length}`, workflow, chat.tenant);
  subject.chat = chat;
  world.log(`${subject.key} is a turn of ${workflow} for ${chat.tenant}`);
  world.cases.all.push(subject);
  return subject;
}

function regenerate(world: World, chat: Chat, subject: Case): void {
  const at = world.random.between(0, chat.turns.length - 1);
  subject.supersedes = chat.turns[at];
  if (!subject.supersedes) return;
  world.fault("regeneration", `${subject.key} for ${subject.supersedes.key}`);
  const spared = chat.turns.slice(0, at);
  for (const other of world.cases.all)
    if (other.chat === chat && other !== subject && !spared.includes(other)) other.hasBeenCancelled = true;
}

/** Turns come in bursts, so that several reach different processes in the same few milliseconds. */
export function sendTurns(world: World, people: People, hasRules: boolean): Chat[] {
  const { random, scheduler } = world;
  const chats = TENANTS.slice(0, random.pick([1, 1, 1, 2])).map((tenant) => new Chat(world, "chat", tenant));
  let atMs = 0;
  for (let left = random.between(3, 6); left > 0; left--) {
    const chat = random.pick(chats);
    const workflow = hasRules
      ? random.weighted({ ruled: 5, support: 1 })
      : random.weighted({ support: 7, plan: 2, hurried: 1, extract: 1 });
    const subject = addTurn(world, chat, workflow);
    scheduler.after(atMs, () => {
      if (random.chance(0.25)) regenerate(world, chat, subject);
      people.request(subject, 0);
    });
    atMs += random.pick([0, 0, random.between(0, 1_500)]);
  }
  return chats;
}

/** Once all is quiet, one more turn shows that each thread is free, and what it remembers. */
export function sendLastTurns(world: World, people: People, chats: Chat[], workflow: WorkflowId): void {
  for (const chat of chats) {
    chat.last = addTurn(world, chat, workflow);
    people.request(chat.last, START_MS + STORM_MS - world.nowMs);
  }
}
