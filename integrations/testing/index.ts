export { type Faults, type FaultyStore, faultyStore } from "./faulty-store.ts";
export { type Duration, type ManualClock, manualClock } from "./manual-clock.ts";
export {
  reply,
  type Script,
  type ScriptedCall,
  type ScriptedModel,
  type ScriptStep,
  scriptedModel,
} from "./scripted-model.ts";
export { storeConformance } from "./store-conformance/index.ts";
