import { createProvider } from "@earendil-works/pi-ai";
import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import { setProvider } from "@flue/runtime";
import { createAgentRouter } from "@flue/runtime/routing";
import { Hono } from "hono";
import { Probe } from "./probe.ts";

setProvider(
  createProvider({
    id: "scripted",
    api: openAICompletionsApi(),
    auth: { apiKey: { name: "Any key", resolve: async () => ({ auth: { apiKey: "unused" } }) } },
    models: [
      {
        id: "scripted",
        name: "Scripted model",
        api: "openai-completions",
        provider: "scripted",
        baseUrl: process.env.MODEL_URL!,
        reasoning: false,
        input: ["text", "image"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        contextWindow: 1_000_000,
        maxTokens: 8192,
      },
    ],
  }),
);

export default new Hono().route("/agents/probe", createAgentRouter(Probe));
