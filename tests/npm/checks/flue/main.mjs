// Checks Flue 2.3's wire contract through the published @flue/sdk. Every case passes against Flue itself.
//
//   node main.mjs AGENT_URL MODEL_URL
//
// AGENT_URL is where the probe agent of examples/probe.py is served, and MODEL_URL is its scripted model.
// TOKEN, in the environment, is sent as a bearer token.

import { randomUUID } from "node:crypto";
import { runCases } from "../runner.mjs";
import { conversation } from "./conversation.mjs";
import conditions from "./conditions.mjs";
import failures from "./failures.mjs";
import sending from "./sending.mjs";
import streams from "./streams.mjs";
import tools from "./tools.mjs";

await runCases({ ...sending, ...conditions, ...streams, ...tools, ...failures }, (name, signal) =>
  conversation(`${name}-${randomUUID()}`, signal),
);
