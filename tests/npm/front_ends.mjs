// Holds one front-end client and runs the statements that a Python test sends it, one JSON line each.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

// What `useChat` does, with plain state in place of React's.
const chatClass = (ai) => class extends ai.AbstractChat {
  constructor({ messages, ...options }) {
    const state = {
      status: "ready",
      messages,
      pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
      snapshot: (value) => structuredClone(value),
    };
    super({ ...options, state });
  }
};

const scope = {
  // The package that `openChat` uses: "ai" is version 6, and "ai7" is version 7.
  aiPackage: "ai",
  async openChat(url, token, body = {}) {
    const ai = await import(globalThis.aiPackage);
    const headers = { Authorization: `Bearer ${token}` };
    const stored = await (await fetch(`${url}/ai-sdk/messages`, { headers })).json();
    const counting = (...request) => fetch(...request).finally(() => chat.responses++);
    const chat = new (chatClass(ai))({
      messages: stored.length ? await ai.validateUIMessages({ messages: stored }) : [],
      transport: new ai.DefaultChatTransport({ api: `${url}/ai-sdk`, headers, body, fetch: counting }),
      sendAutomaticallyWhen: (chat) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
      onData: (part) => chat.data.push(structuredClone(part)),
      onFinish: ({ finishReason }) => (chat.finishReason = finishReason),
    });
    return Object.assign(chat, { responses: 0, data: [] });
  },
  async openOpenAI(origin, apiKey) {
    const { OpenAI } = await import("openai");
    return new OpenAI({ baseURL: `${origin}/v1`, apiKey });
  },
  openAgent(url, token) {
    const agent = new HttpAgent({ url: `${url}/ag-ui`, headers: { Authorization: `Bearer ${token}` } });
    agent.events = [];
    agent.subscribe({ onEvent: ({ event }) => void agent.events.push(event) });
    return agent;
  },
};
Object.assign(globalThis, scope);
console.log = console.error;

const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const { code, values } = JSON.parse(line);
  const answer = await new AsyncFunction(...Object.keys(values), code)(...Object.values(values)).then(
    (value) => ({ value }),
    (error) => ({ error: String(error?.stack ?? error) }),
  );
  process.stdout.write(`${JSON.stringify(answer)}\n`);
}
process.exit();
