"""What the builders' tests share."""

import json

from tests.support import Raw, chat_stream, sse, until

LEASE = {"FLUE_LEASE": "2"}


def replace_worker(cluster, **options):
    cluster.workers[-1].kill()
    cluster.worker(wait=False, **options)


def effects(cluster, chat):
    log = cluster.directory / f"{chat.url.split('/')[5]}.effects"
    return log.read_text().splitlines() if log.exists() else []


def requests_of(chat):
    return chat.request("GET", "/approvals").json()["approvals"]


def asked(chat, count=1):
    """The open requests, once there are that many."""
    return until(lambda: len(found := requests_of(chat)) == count and found, f"{count} open requests")


def answer(chat, request, approved=True, **fields):
    return chat.request("POST", f"/approvals/{request['toolCallId']}", json={"approved": approved, **fields})


def outcome(chat, receipt):
    """`completed`, or the error's type."""
    settlement = chat.wait(receipt)
    return settlement["error"]["type"] if "error" in settlement else settlement["outcome"]


def tool(name, **arguments):
    """The directive that calls a tool. Its JSON may hold no space, and must hide any nested directive."""
    encoded = json.dumps(arguments, separators=(",", ":")).replace(" ", r"\u0020").replace("=", r"\u003d")
    return f"tool={name}:{encoded}"


def calling(name, call_id, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"index": 0, "id": call_id, "type": "function", "function": function}
    return chat_stream({"tool_calls": [call]}, finish="tool_calls")


def gpt_4o(text, *more, prompt_tokens=1000):
    """A reply from a model that has a price. With `more` steps, it never ends."""
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o"}
    first = sse(head | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}}]})
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 100, "total_tokens": prompt_tokens + 100}
    last = sse(head | {"usage": usage, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    return Raw([first, *more, last, "data: [DONE]\n\n"])


def shown_to(model, tag, role=None):
    """The contents of the messages in the model's latest request."""
    return [each.get("content") for each in model.calls(tag)["last_messages"] if role in (None, each["role"])]


def example_env(model):
    """Points an example's $MODEL at the scripted one."""
    return LEASE | {"MODEL": "openai-chat:scripted", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "any"}
