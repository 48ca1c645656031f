// Checks the socket protocol through the published `agents` client.
//
//   node main.mjs HOST:PORT [HOST:PORT]
//
// The server hosts the team and member agents of examples/probe.py. With two addresses, the sockets under test
// use the first ("near") and changes go through the second ("far"). TOKEN, in the environment, is sent in the query.

import { runCases } from "../runner.mjs";
import calls from "./calls.mjs";
import deletion from "./deletion.mjs";
import reconnection from "./reconnection.mjs";
import { Scene } from "./scene.mjs";

await runCases({ ...calls, ...deletion, ...reconnection }, (_, signal) => {
  const scene = new Scene();
  signal.addEventListener("abort", () => scene.end());
  return scene;
});
