// A conversation as it happens, with the means to add to it and to stop it.

import { post } from "../api.js";
import { useIdentity } from "../identity.js";
import { useResource } from "../resources.js";
import { html, useRef } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Icon } from "../widgets/icon.js";
import { Empty, Loading, Problem } from "../widgets/states.js";
import { Composer } from "./composer.js";
import { Failure } from "./failure.js";
import { useTranscript } from "./following.js";
import { Message } from "./message.js";

/** `submissions` are the instance's latest, the newest first. */
export function Chat({ instance, submissions }) {
  const { uid, path, tenant, agent } = instance;
  const me = useIdentity();
  const { data: transcript, error, loadOlder } = useTranscript(instance);
  const older = useAction(loadOlder);
  const stop = useAction(() => post(`${path}/abort`, { tenant }));
  const scroller = useRef();

  // The stream hears of a settlement before the list does.
  const settlements = new Map(transcript?.settlements.map((each) => [each.submissionId, each]));
  const unsettled = submissions
    .filter((each) => !each.outcome && !settlements.has(each.submissionId))
    .reverse();
  const takesMessages = me.agents.some((each) => each.name === agent && each.hasModel);

  async function send(body) {
    // With the uid, a message cannot bring a deleted conversation back.
    await post(path, { tenant, body: { ...body, uid } });
    scroller.current?.scrollTo(0, 0);
  }

  return html`<div class="chat">
    <div class="scroller" ref=${scroller}>
      <div class="transcript" role="log" aria-label="Messages"
        aria-busy=${unsettled[0]?.status === "running"}>
        ${transcript?.before &&
        html`<button class="more" onClick=${() => older.run()}>Show earlier messages</button>`}
        ${
          transcript
            ? html`<${Messages} ...${{ instance, transcript, settlements, submissions, unsettled }} />`
            : html`<${Loading} />`
        }
      </div>
    </div>
    <div class="chat-foot stack tight">
      ${error && html`<p class="activity" role="status"><span class="spinner"></span>Reconnecting…</p>`}
      <${Problem} error=${stop.error ?? older.error} />
      ${
        takesMessages && !me.readonly
          ? html`<${Composer} draftName=${uid} agent=${agent} onSend=${send}>
            ${
              unsettled.length > 0 &&
              html`<button type="button" onClick=${() => stop.run()}><${Icon} name="square" />Stop</button>`
            }
          <//>`
          : html`<p class="marker">
            ${takesMessages ? "This credential can only read." : `${agent} takes no messages.`}
          </p>`
      }
    </div>
  </div>`;
}

function Messages({ instance, transcript, settlements, submissions, unsettled }) {
  const ownerOf = (message) =>
    message.submissionId ?? (message.settlement && message.signal.attributes.submissionId);
  const shown = transcript.messages.filter((message) => message.display !== "hidden");
  const lastOf = new Map(shown.map((message) => [ownerOf(message), message]));
  // A message enters the transcript only when its turn comes.
  const queued = unsettled.filter((each) => !lastOf.has(each.submissionId));

  function failureAfter(message) {
    const id = ownerOf(message);
    if (lastOf.get(id) !== message || settlements.get(id)?.outcome !== "failed") return null;
    const listed = submissions.find((each) => each.submissionId === id);
    return html`<${Failure} key=${id} submission=${{ ...listed, ...settlements.get(id) }} />`;
  }

  if (!shown.length && !queued.length)
    return html`<${Empty} icon="messages-square" title="No messages yet" />`;
  return html`${shown.flatMap((message) => [
    message.settlement?.outcome !== "failed" &&
      html`<${Message} key=${message.id} ...${{ message, instance }} />`,
    failureAfter(message),
  ])}
  ${queued.map(
    ({ submissionId, preview }) =>
      html`<article key=${submissionId} class="message from-user queued" aria-label="Queued">
        <p class="bubble" dir="auto">${preview || "…"}</p>
      </article>`,
  )}
  ${unsettled[0] && html`<${Activity} submissionId=${unsettled[0].submissionId} />`}`;
}

/** Says why nothing is coming, when the server knows. */
function Activity({ submissionId }) {
  const { data } = useResource(`/admin/submissions/${submissionId}`);
  if (!data || data.holdup?.reason === "approval") return null; // A request speaks for itself.
  return html`<p class="activity"><span class="spinner"></span>${data.holdup?.message ?? "Working…"}</p>`;
}
