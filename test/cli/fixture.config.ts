import { fixtureHarness } from "./fixture.ts";

export default fixtureHarness(".");
