"""Every operation on one conversation. The sync client runs this same code (see `blocking`)."""

import json
import math
import time
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack
from urllib.parse import quote

from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from flue_workers.client.chunks import Chunk, DataPart
from flue_workers.client.errors import ApprovalNeeded, NotCompleted
from flue_workers.client.models import (
    AnsweredApproval,
    Approval,
    Attachment,
    BrowserToken,
    Fork,
    Message,
    Page,
    Receipt,
    Reply,
    Schedule,
    Snapshot,
    Submission,
)
from flue_workers.client.transport import Transport
from flue_workers.client.updates import BEGINNING, follow, settlement_in

PAGE_SIZE = 20


class SendOptions(TypedDict, total=False):
    idempotency_key: str  # Generated if absent. Pass your own to make a rerun of your code safe too.
    when_busy: Literal["join", "queue", "interrupt", "reject"]
    uid: str | None  # None only creates; a string only continues that instance.
    initial_data: Any
    context: Any  # JSON that the agent reads as `me.context`.


class ApproveOptions(TypedDict, total=False):
    input: Any  # Arguments to use in place of the model's.
    result: Any  # The answer to a request of kind "result".
    reason: str


class ScheduleOptions(TypedDict, total=False):
    at: datetime  # With a time zone.
    delay: float
    every: float
    cron: str
    timezone: str
    key: str  # Replaces the schedule that has this key.


class AsyncConversation:
    """A handle, which costs no request. The first send creates the conversation."""

    def __init__(self, transport: Transport, url: str) -> None:
        self._transport = transport
        self.url = url.rstrip("/")

    def child(self, agent: str, name: str) -> "AsyncConversation":
        return AsyncConversation(self._transport, f"{self.url}/sub/{segment(agent)}/{segment(name)}")

    async def send(
        self, text: str, *, attachments: Sequence[Attachment] = (), **options: Unpack[SendOptions]
    ) -> Receipt:
        """Return as soon as the message is admitted."""
        files = {"attachments": [attachment.to_wire() for attachment in attachments]} if attachments else {}
        return await self._admit({"kind": "user", "body": text, **files}, options)

    async def signal(
        self,
        type: str,
        body: str = "",
        *,
        attributes: Mapping[str, str] | None = None,
        tag_name: str | None = None,
        **options: Unpack[SendOptions],
    ) -> Receipt:
        """Tell the agent of an event, as opposed to something that a user said."""
        extras = given(attributes=attributes and dict(attributes), tagName=tag_name)
        return await self._admit({"kind": "signal", "type": type, "body": body, **extras}, options)

    async def ask(
        self,
        text: str,
        *,
        attachments: Sequence[Attachment] = (),
        timeout: float | None = None,
        **options: Unpack[SendOptions],
    ) -> Reply:
        """Send and wait. Raise `NotCompleted` if the submission fails or is aborted.

        Raise `ApprovalNeeded` as soon as its reply, or one ahead of it, waits for a person.
        """
        return await self._completed(await self.send(text, attachments=attachments, **options), timeout)

    async def start(self, input: Any = None, **options: Unpack[SendOptions]) -> Receipt:
        """Start a run of a workflow. With no `input`, it gets its default."""
        return await self._admit(given(input=to_jsonable_python(input)), options)

    async def run(
        self, input: Any = None, *, timeout: float | None = None, **options: Unpack[SendOptions]
    ) -> Any:
        """Start a run and return its output, as JSON values. It raises as `ask` does."""
        return (await self._completed(await self.start(input, **options), timeout)).output

    async def send_event(self, name: str, body: Any = None, *, idempotency_key: str | None = None) -> bool:
        """End one `wait_for(name)`. Return False if it is kept for a later one, or was sent before."""
        response = await self._transport.request(
            "POST",
            f"{self.url}/events/{segment(name)}",
            body=to_jsonable_python(body),
            idempotency_key=idempotency_key or uuid.uuid4().hex,
        )
        return bool(response.json()["delivered"])

    async def wait(self, submission: Receipt | str, *, timeout: float | None = None) -> Reply:
        """Return the reply once the submission has settled, whatever its outcome."""
        submission_id, deadline = _id(submission), _deadline(timeout)
        if isinstance(submission, str):  # Fail on an unknown id, which would otherwise never settle.
            await self._get(f"/submissions/{segment(submission_id)}", deadline)
        return await self._wait(submission_id, deadline, waits_for_people=True)

    def stream(
        self,
        start: Receipt | str = BEGINNING,
        *,
        until: Receipt | str | None = None,
        timeout: float | None = None,
    ) -> AsyncGenerator[Chunk, None]:
        """Yield updates after a receipt, an offset or a chunk's `cursor`.

        It ends when the submission `until` settles, which for a receipt is by default its own.
        Otherwise it goes on for as long as you read.
        """
        if isinstance(start, Receipt):
            start, until = start.offset, until or start
        return self._stream(start, _id(until) if until else None, _deadline(timeout))

    async def abort(self, submission: Receipt | str | None = None) -> bool:
        """Abort one submission, or all that are unsettled. Return whether there was any."""
        path = f"/submissions/{segment(_id(submission))}/abort" if submission else "/abort"
        # Repeating an abort of everything could hit a message that was sent in between.
        response = await self._transport.request("POST", self.url + path, repeatable=bool(submission))
        return bool(response.json()["aborted"])

    async def history(self, *, limit: int | None = None) -> Snapshot:
        """The transcript, or its newest `limit` messages."""
        return Snapshot.model_validate(await self._get("", **given(limit=limit)))

    async def older(self, before: str, *, limit: int = PAGE_SIZE) -> Page:
        """The messages ahead of a page's `before` cursor."""
        return Page.model_validate(await self._get("", before=before, limit=limit))

    async def submission(self, submission: Receipt | str) -> Submission:
        return Submission.model_validate(await self._get(f"/submissions/{segment(_id(submission))}"))

    async def attachment(self, attachment_id: str) -> bytes:
        """The bytes behind a file part's `id`."""
        return (
            await self._transport.request("GET", f"{self.url}/attachments/{segment(attachment_id)}")
        ).content

    async def approvals(self) -> list[Approval]:
        return [Approval.model_validate(item) for item in (await self._get("/approvals"))["approvals"]]

    async def answered_approvals(self) -> list[AnsweredApproval]:
        """Who answered each request, when, and with what."""
        answered = (await self._get("/approvals", status="answered"))["approvals"]
        return [AnsweredApproval.model_validate(item) for item in answered]

    async def approve(self, approval: Approval | str, **options: Unpack[ApproveOptions]) -> None:
        await self._answer(approval, {"approved": True, **options})

    async def deny(self, approval: Approval | str, reason: str | None = None) -> None:
        await self._answer(approval, {"approved": False, **given(reason=reason)})

    async def fork(self, name: str, message_id: str | None = None) -> Fork["AsyncConversation"]:
        """Copy what has settled, or what came before an input. At a reply, its input is sent again."""
        body = {"name": name, **given(messageId=message_id)}
        made = (await self._transport.request("POST", f"{self.url}/fork", body=body, repeatable=False)).json()
        # Built from our own URL, because a server behind a proxy may not know its public one.
        branch = AsyncConversation(self._transport, f"{self.url.rpartition('/')[0]}/{segment(name)}")
        return Fork(branch, made["uid"], made.get("submissionId"))

    async def schedules(self) -> list[Schedule]:
        """The soonest first."""
        return [Schedule.model_validate(item) for item in (await self._get("/schedules"))["schedules"]]

    async def schedule(self, callback: str, payload: Any = None, **when: Unpack[ScheduleOptions]) -> Schedule:
        """Run one of the agent's callbacks later. Give exactly one of `at`, `delay`, `every` and `cron`."""
        body = to_jsonable_python({"callback": callback, "payload": payload, **when})
        response = await self._transport.request(
            "POST", f"{self.url}/schedules", body=body, repeatable="key" in when
        )
        return Schedule.model_validate(response.json())

    async def cancel_schedule(self, schedule: Schedule | str) -> bool:
        """Return whether it existed."""
        url = f"{self.url}/schedules/{segment(schedule if isinstance(schedule, str) else schedule.id)}"
        return bool((await self._transport.request("DELETE", url)).json()["cancelled"])

    async def rename(self, title: str) -> None:
        await self._transport.request("PATCH", self.url, body={"title": title})

    async def import_history(self, messages: str | bytes | Sequence[Mapping[str, Any]]) -> None:
        """Create the conversation from Pydantic AI's message JSON, as `all_messages_json()` gives it."""
        body = {"messages": json.loads(messages) if isinstance(messages, str | bytes) else list(messages)}
        await self._transport.request("PUT", f"{self.url}/history", body=body, repeatable=False)

    async def browser_token(
        self,
        access: Literal["read", "write"] = "read",
        *,
        expires_in: float | None = None,
        subject: str | None = None,
        claims: Mapping[str, Any] | None = None,
    ) -> BrowserToken:
        """A short-lived token for this conversation and its children."""
        body = given(access=access, expiresIn=expires_in, subject=subject, claims=claims and dict(claims))
        response = await self._transport.request("POST", f"{self.url}/tokens", body=body)
        return BrowserToken.model_validate(response.json())

    async def delete(self) -> None:
        await self._transport.request("DELETE", self.url, repeatable=False)

    async def _admit(self, message: Mapping[str, object], options: SendOptions) -> Receipt:
        fields = {to_camel(name): value for name, value in options.items()}
        body = {**message, **fields, "idempotencyKey": options.get("idempotency_key") or uuid.uuid4().hex}
        return Receipt.model_validate((await self._transport.request("POST", self.url, body=body)).json())

    async def _answer(self, approval: Approval | str, body: Mapping[str, object]) -> None:
        call_id = approval if isinstance(approval, str) else approval.tool_call_id
        await self._transport.request("POST", f"{self.url}/approvals/{segment(call_id)}", body=body)

    async def _completed(self, receipt: Receipt, timeout: float | None) -> Reply:
        reply = await self._wait(receipt.submission_id, _deadline(timeout), waits_for_people=False)
        if reply.settlement.outcome != "completed":
            raise NotCompleted(reply)
        return reply

    async def _wait(self, submission_id: str, deadline: float, *, waits_for_people: bool) -> Reply:
        while True:
            snapshot = Snapshot.model_validate(await self._get("", deadline, limit=PAGE_SIZE))
            if settlement := snapshot.settlement(submission_id):
                answered_by = settlement.answered_by_submission_id
                return Reply(settlement, await self._response(answered_by, snapshot) if answered_by else None)
            if not waits_for_people:
                for message in snapshot.messages:
                    _raise_if_asking(submission_id, message.data.get("approvals"))
            async with aclosing(self._stream(snapshot.offset, submission_id, deadline)) as updates:
                async for chunk in updates:
                    if not waits_for_people and isinstance(chunk, DataPart) and chunk.name == "approvals":
                        _raise_if_asking(submission_id, chunk.data)

    async def _stream(self, cursor: str, until: str | None, deadline: float) -> AsyncGenerator[Chunk, None]:
        async with aclosing(follow(self._transport, self.url, cursor, deadline)) as updates:
            async for chunk in updates:
                yield chunk
                if until and settlement_in(chunk, until):
                    return

    async def _response(self, submission_id: str, page: Page) -> Message | None:
        while True:
            for message in reversed(page.messages):
                if message.role == "assistant" and message.submission_id == submission_id:
                    return message
            if not page.before:
                return None
            page = await self.older(page.before)

    async def _get(self, path: str, deadline: float = math.inf, /, **query: str | int) -> Any:
        return (await self._transport.request("GET", self.url + path, query=query, deadline=deadline)).json()


def segment(name: str) -> str:
    """Encode a name as one path segment. A bare "." or ".." would be resolved away."""
    return name.replace(".", "%2E") if name in (".", "..") else quote(name, safe="")


def _raise_if_asking(submission_id: str, requests: Any) -> None:
    """A request for a result is left to whatever system will send it."""
    approvals = [Approval.model_validate(each) for each in requests or ()]
    if asking := [each for each in approvals if each.kind != "result"]:
        raise ApprovalNeeded(submission_id, asking)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _id(submission: Receipt | str) -> str:
    return submission if isinstance(submission, str) else submission.submission_id


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout
