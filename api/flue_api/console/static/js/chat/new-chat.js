// Choose an agent and say the first thing, which creates the conversation.

import { get, post } from "../api.js";
import { readablePath } from "../format.js";
import { takesMessages, useIdentity } from "../identity.js";
import { randomName } from "../random.js";
import { usePolled } from "../resources.js";
import { conversationLink, go, isId } from "../router.js";
import { html, useState } from "../ui.js";
import { Icon } from "../widgets/icon.js";
import { Empty, Loaded } from "../widgets/states.js";
import { Composer } from "./composer.js";
import { useDraft } from "./drafts.js";

/** The agents that can be talked to under `parent`, or at the root. */
export const agentsUnder = (me, parent) =>
  me.agents.filter(
    (agent) =>
      takesMessages(agent) && (parent ? agent.parents.includes(parent.agent) : !agent.parents.length),
  );

export function NewChat({ query: { parent: uid } }) {
  const load = async () => ({ parent: isId(uid) ? await get(`/admin/instances/${uid}`) : null });
  return html`<div class="page narrow">
    <header class="page-head"><h1>New chat</h1></header>
    <${Loaded} resource=${usePolled(uid ?? "root", load, 0)}>
      ${({ parent }) => html`<${Form} parent=${parent} />`}
    <//>
  </div>`;
}

function Form({ parent }) {
  const me = useIdentity();
  const agents = agentsUnder(me, parent);
  const draftName = `new ${parent?.uid ?? ""}`;
  // The choices are part of the draft, so that a message sent again after a reload goes to the same place.
  const [draft, change] = useDraft(draftName);
  const [freshName] = useState(() => `chat-${randomName(4)}`);
  const { name = "", tenant = "", madeUpName = freshName } = draft;
  const agent = (agents.find((each) => each.name === draft.agent) ?? agents[0])?.name;

  async function start(body) {
    // The browser would resolve these within the URL, and the message would go elsewhere.
    if ([".", ".."].includes(name.trim())) throw new Error("A conversation cannot be named '.' or '..'.");
    change({ agent, madeUpName });
    const [hash, hop] = [location.hash, [agent, name.trim() || madeUpName].map(encodeURIComponent).join("/")];
    const path = `${parent ? `${parent.path}/sub` : "/agents"}/${hop}`;
    // A header cannot hold every character. Encoded, a bad name reaches the server, which explains.
    const receipt = await post(path, { tenant: parent?.tenant ?? encodeURI(tenant.trim()), body });
    if (location.hash === hash) go(conversationLink(receipt.uid));
    return receipt.uid;
  }

  if (me.readonly) return html`<${Empty} icon="ban" title="This credential can only read" />`;
  if (!agent) {
    return html`<${Empty} icon="bot" title="There is no agent to talk to">
      Give one a model with <code>app.agent("name", Agent(…))</code>.
    <//>`;
  }
  return html`<fieldset class="agents">
      <legend>${parent ? `Sub-agent of ${readablePath(parent.path)}` : "Agent"}</legend>
      ${agents.map(
        ({ name, delegates, isWorkflow }) =>
          html`<label class="card">
            <input type="radio" name="agent" checked=${name === agent}
              onChange=${() => change({ agent: name })} />
            <span>
              <strong><${Icon} name="bot" /> ${name}</strong>
              ${isWorkflow && html`<small class="muted">Workflow</small>`}
              ${
                delegates.length > 0 &&
                html`<small class="muted">Delegates to ${delegates.join(", ")}</small>`
              }
            </span>
          </label>`,
      )}
    </fieldset>
    <div class="fields">
      <label>
        Conversation name
        <input value=${name} placeholder=${madeUpName}
          onInput=${(event) => change({ name: event.target.value })} />
        <small class="muted">Optional. A name that exists continues that conversation.</small>
      </label>
      ${
        me.operator &&
        !parent &&
        html`<label>
        Tenant <input value=${tenant} placeholder=${me.tenant}
          onInput=${(event) => change({ tenant: event.target.value })} />
      </label>`
      }
    </div>
    <${Composer} draftName=${draftName} agent=${agent} onSend=${start} />`;
}
