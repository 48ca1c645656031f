"""How each request that the ledger turns down is put to a client: its status, its type and its words."""

from typing import Any

from flue_workers.errors import Refusal, invalid_request

DELETED_REASON = "Sub-agent deleted"

# Credentials


def unauthorized(message: str, details: str = "") -> Refusal:
    return Refusal(401, "unauthorized", message, details, headers={"WWW-Authenticate": "Bearer"})


# Instances


def instance_exists(uid: str) -> Refusal:
    return Refusal(409, "agent_instance_exists", "This instance already exists.", meta={"uid": uid})


def no_such_uid() -> Refusal:
    return Refusal(404, "agent_instance_not_found", "No instance with that uid lives at this path.")


def not_creatable(path: str) -> Refusal:
    message = f"There is no instance at {path}, and a request cannot create one."
    return Refusal(404, "agent_instance_not_found", message)


def not_yours() -> Refusal:
    return Refusal(403, "forbidden", "This conversation is not yours.")


def instance_deleted() -> Refusal:
    return Refusal(410, "instance_deleted", DELETED_REASON)


def too_many_children(limit: int) -> Refusal:
    return Refusal(409, "too_many_children", f"An instance has at most {limit} children.")


def too_many_delegations(limit: int) -> Refusal:
    return Refusal(409, "too_many_children", f"One reply may delegate {limit} tasks at most.")


def too_many_schedules(limit: int) -> Refusal:
    return Refusal(409, "too_many_schedules", f"An instance has at most {limit} schedules.")


# Messages


def key_reused(submission_id: str) -> Refusal:
    message = "This idempotency key was already used for a different message."
    return Refusal(409, "submission_conflict", message, meta={"submissionId": submission_id})


def event_key_reused() -> Refusal:
    return Refusal(409, "event_conflict", "This idempotency key was already used for a different event.")


def conversation_busy() -> Refusal:
    message = "The conversation is still working on an earlier message."
    return Refusal(409, "conversation_busy", message, "Send it again once that has settled.")


def conversation_moved_on() -> Refusal:
    return Refusal(409, "conversation_moved_on", "The conversation has had another message meanwhile.")


def queue_full(whose: str, limit: int) -> Refusal:
    message = f"{whose} already has {limit} messages waiting."
    return Refusal(429, "queue_full", message, headers={"Retry-After": "2"})


def not_failed(outcome: str | None) -> Refusal:
    message = f"Only a failed submission can be retried, and this one is {outcome or 'unsettled'}."
    return Refusal(409, "retry_conflict", message)


def parent_was_told(parent_id: str) -> Refusal:
    message = "This was delegated work, and its parent has already been told that it failed."
    return Refusal(409, "retry_conflict", message, meta={"parentSubmissionId": parent_id})


# Answers to a tool call's request


def no_such_request() -> Refusal:
    return Refusal(404, "approval_not_found", "No tool call with that id has asked for an answer.")


def result_needed() -> Refusal:
    return invalid_request("This call waits for a `result`.", "Give one, or deny the call.")


def result_not_wanted() -> Refusal:
    return invalid_request(
        "This answer cannot carry a `result`.",
        "Give one with `approved: true` to a call that waits for it, "
        "or with `approved: false` to an interrupted call that need not run again.",
    )


def input_not_wanted() -> Refusal:
    return invalid_request("Only a call that waits for approval can be given another `input`.")


def request_withdrawn() -> Refusal:
    return Refusal(409, "approval_conflict", "The submission ended before this request was answered.")


def already_answered(verdict: dict[str, Any], *, expired: bool) -> Refusal:
    message = "The request has expired." if expired else "The request already has a different answer."
    return Refusal(409, "approval_conflict", message, meta=verdict)
