// A chat page on Flue's own React hook. Its conversation and browser token come in the URL's fragment.
import { useFlueAgent } from "@flue/react";
import { createFlueClient } from "@flue/sdk";
import { createRoot } from "react-dom/client";

const { url, token } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const client = createFlueClient({ url, token });

function approve(request) {
  return fetch(`${url}/approvals/${encodeURIComponent(request.toolCallId)}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify({ approved: true }),
  });
}

function Part({ part }) {
  if (part.type === "text") return <span>{part.text}</span>;
  if (part.type === "dynamic-tool") return <code>{`${part.toolName}: ${part.output ?? part.state}`}</code>;
  if (part.type !== "data-approvals") return null;
  return part.data.map((request) => (
    <button key={request.toolCallId} onClick={() => approve(request)}>
      Approve {request.toolName} {JSON.stringify(request.input)}
    </button>
  ));
}

function Chat() {
  const agent = useFlueAgent({ client });
  return (
    <>
      {agent.messages
        .filter((message) => message.display === "visible")
        .map((message) => (
          <p key={message.id} className={message.role}>
            {message.parts.map((part, at) => (
              <Part key={at} part={part} />
            ))}
          </p>
        ))}
      <form action={(form) => void agent.sendMessage(form.get("text"))}>
        <input name="text" />
      </form>
      <output>{agent.status}</output>
    </>
  );
}

createRoot(document.querySelector("main")).render(<Chat />);
