"""Anthropic's Messages API."""

import json

from tests.providers.stand_ins.base import SIGNATURE, Say, StandIn, Think, require
from tests.support import sse

STOP_REASONS = {"stop": "end_turn", "tool": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
ERRORS = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}


def event(kind, **fields):
    return sse({"type": kind, **fields}, kind)


class Anthropic(StandIn):
    ping = event("ping")

    def check(self, body):
        require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message.")
        unanswered = []
        for message in body["messages"]:
            blocks = message["content"]
            require(blocks, "All messages must have non-empty content.")
            results = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
            require(set(results) == set(unanswered), "`tool_use` ids need `tool_result` blocks right after.")
            for block in blocks[len(unanswered) :]:
                require(block["type"] != "tool_result", "Unexpected `tool_use_id` in `tool_result` blocks.")
                require(
                    block.get("text", "x").strip(), "Text content blocks must contain non-whitespace text."
                )
                is_signed = block["type"] != "thinking" or block["signature"] == SIGNATURE
                require(is_signed, "Invalid `signature` in `thinking` block.")
            require(blocks[-1]["type"] != "thinking", "The final block cannot be `thinking`.")
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]

    def opening(self):
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5"}
        usage = {"input_tokens": 20, "output_tokens": 1}
        return [event("message_start", message=message | {"content": [], "usage": usage})]

    def item(self, index, item, earlier):
        if isinstance(item, Think):
            start = {"type": "thinking", "thinking": "", "signature": ""}
            delta = {"type": "thinking_delta", "thinking": item.text}
        elif isinstance(item, Say):
            start, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": item.text}
        else:
            start = {"type": "tool_use", "id": item.id, "name": item.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(item.arguments)}
        return [
            event("content_block_start", index=index, content_block=start),
            event("content_block_delta", index=index, delta=delta),
        ]

    def item_end(self, index, item):
        if isinstance(item, Think):
            yield event(
                "content_block_delta", index=index, delta={"type": "signature_delta", "signature": SIGNATURE}
            )
        yield event("content_block_stop", index=index)

    def closing(self, finish):
        delta = {"stop_reason": STOP_REASONS[finish]}
        return [event("message_delta", delta=delta, usage={"output_tokens": 9}), event("message_stop")]

    def error_body(self, status, words):
        return {"type": "error", "error": {"type": ERRORS.get(status, "api_error"), "message": words}}
