// A conversation as it happens, with the means to add to it and to stop it.

import { post } from "../api.js";
import { takesMessages, useIdentity } from "../identity.js";
import { html } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Icon } from "../widgets/icon.js";
import { ActionProblem, Loaded } from "../widgets/states.js";
import { Composer } from "./composer.js";
import { useTranscript } from "./following.js";
import { Messages } from "./messages.js";
import { useChatScroll } from "./scrolling.js";

/** `submissions` are the instance's latest, the newest first. */
export function Chat({ instance, submissions }) {
  const { uid, path, tenant, agent } = instance;
  const me = useIdentity();
  const followed = useTranscript(instance);
  const { data: transcript, isServed } = followed;
  const scroll = useChatScroll(Boolean(transcript), transcript?.messages[0]?.id);
  const older = useAction(() => {
    scroll.anchor();
    return followed.loadOlder();
  });
  const stop = useAction(() => post(`${path}/abort`, { tenant }));

  // The stream hears of a settlement before the list does.
  const settlements = new Map(transcript?.settlements.map((each) => [each.submissionId, each]));
  const unsettled = submissions
    .filter((each) => !each.outcome && !settlements.has(each.submissionId))
    .reverse();

  function whyReadOnly() {
    if (!isServed) return `The agent ${agent} is no longer served, so this conversation is read-only.`;
    if (!me.agents.some((each) => each.name === agent && takesMessages(each)))
      return `${agent} takes no messages.`;
    if (me.readonly) return "This credential can only read.";
  }

  async function send(body) {
    // With the uid, a message cannot bring a deleted conversation back.
    await post(path, { tenant, body: { ...body, uid } });
    scroll.toEnd();
  }

  const readOnly = whyReadOnly();
  const canRedo = !readOnly && me.agents.some((each) => each.name === agent && each.hasModel);
  return html`<div class="chat">
    <div class="scroller" ref=${scroll.box}>
      <div class="transcript" role="log" aria-label="Messages" tabindex="-1"
        aria-busy=${unsettled[0]?.status === "running"}>
        ${
          transcript?.before &&
          html`<button class="more" onClick=${() => older.run()}>Show earlier messages</button>`
        }
        <${Loaded} resource=${followed}>
          ${() =>
            html`<${Messages} instance=${{ ...instance, isReadOnly: Boolean(readOnly), canRedo }}
              ...${{ transcript, settlements, submissions, unsettled }} />`}
        <//>
      </div>
    </div>
    <div class="chat-foot stack tight">
      <${ActionProblem} error=${stop.error ?? older.error} />
      ${
        readOnly
          ? html`<p class="marker">${readOnly}</p>`
          : html`<${Composer} draftName=${uid} agent=${agent} onSend=${send}>
            ${
              unsettled.length > 0 &&
              html`<button type="button" onClick=${() => stop.run()}><${Icon} name="square" />Stop</button>`
            }
          <//>`
      }
    </div>
  </div>`;
}
