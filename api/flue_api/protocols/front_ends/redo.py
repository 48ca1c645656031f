"""Decides whether a message that the server already has is a duplicate, or is to be answered again."""

from dataclasses import replace

from flue_api.auth.targets import Target
from flue_api.protocols.front_ends.chat_request import ChatMessage, ChatRequest
from flue_api.protocols.redoing import admit_redo
from flue_api.protocols.view import View
from flue_workers.conversation.encoding import Json, well_formed, well_formed_json
from flue_workers.conversation.inputs import Message
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.submissions import retries


def versions_of(view: View, message_id: str) -> list[str]:
    """The submissions that have carried the user's message with this id, the newest last."""
    messages = (*view.transcript.replaced, *view.transcript.messages)
    return [
        each["submissionId"]
        for each in messages
        if each["role"] == "user"
        and "submissionId" in each
        and message_id in (each["id"], each.get("clientId"))
    ]


async def redo_if_asked(
    target: Target, view: View, chat: ChatRequest, versions: list[str]
) -> tuple[str, bool]:
    """The submission to follow, and whether this request admitted it."""
    assert chat.message is not None
    instance, newest = await target.instance(), versions[-1]
    stored = await target.runtime.read(_messages, instance, versions)
    if chat.request_id and any(each.options.get("requestId") == chat.request_id for each in stored):
        return newest, False
    if not _asks_again(view, chat, newest, is_edited=_is_edited(chat.message, stored[-1])):
        return newest, False
    # A message that was loaded from here has links in place of its files.
    files = {file["id"]: file for file in stored[-1].stored_files}
    links = {url: files.get(url.rpartition("/attachments/")[2]) for url in chat.message.content.links}
    content = replace(chat.message.content, links=[url for url, file in links.items() if file is None])
    sending = chat.admit_request(target, replace(chat.message, content=content))
    message = replace(sending.message, stored_files=tuple(filter(None, links.values())))
    admitted = await admit_redo(target, instance, newest, replace(sending, message=message))
    return admitted.submission_id, not admitted.deduplicated


def _messages(tx: Transaction, instance: InstanceRow, submission_ids: list[str]) -> list[Message]:
    return [retries.same_message(tx, instance, each) for each in submission_ids]


def _asks_again(view: View, chat: ChatRequest, submission_id: str, *, is_edited: bool) -> bool:
    settlement, replaced = view.settlement(submission_id), view.transcript.replaced
    if is_edited and (chat.redoes_if_edited or chat.redoes_always):
        return True
    if not chat.redoes_always:
        return chat.redoes_if_failed and settlement is not None and settlement["outcome"] == "failed"
    if chat.replaced_reply_id is not None:
        return all(each["id"] != chat.replaced_reply_id for each in replaced)
    # The request names no reply, so a second press and a duplicate look alike. While a redo runs, it is one.
    is_a_redo = any(each["replacedBy"] == submission_id for each in replaced)
    return bool(settlement or chat.request_id or not is_a_redo)


def _is_edited(given: ChatMessage, stored: Message) -> bool:
    content, data_parts = given.content, stored.options.get("dataParts", [])
    if (content.text, _data(given.data_parts)) != (well_formed(stored.body), _data(data_parts)):
        return True
    sent = replace(content, links=[]).checked().message().attachments
    known = [(file["size"], file.get("filename")) for file in stored.stored_files]
    is_same_count = len(sent) + len(content.links) == len(known)
    return not (is_same_count and all((len(file.data), file.filename) in known for file in sent))


def _data(parts: list[Json]) -> object:
    return well_formed_json([(part["type"], part["data"]) for part in parts])
