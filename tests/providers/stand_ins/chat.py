"""OpenAI's Chat Completions."""

import json

from tests.providers.stand_ins.base import Say, StandIn, Think, require
from tests.support import sse


def chunk(delta, finish=None, **more):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    return sse(head | {"choices": [choice], **more})


class Chat(StandIn):
    def check(self, body):
        unanswered = set()
        for message in body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in unanswered, "A tool message must answer a call.")
                unanswered.remove(message["tool_call_id"])
                continue
            require(not unanswered, "Each tool call must be followed by its tool message.")
            require(message.get("content") or message.get("tool_calls"), "A message needs content.")
            unanswered = {call["id"] for call in message.get("tool_calls", ())}
        require(not unanswered, "Each tool call must be followed by its tool message.")

    def opening(self):
        return [chunk({"role": "assistant"})]

    def item(self, index, item, earlier):
        if isinstance(item, Think | Say):
            return [chunk({"content" if isinstance(item, Say) else "reasoning_content": item.text})]
        function = {"name": item.name, "arguments": json.dumps(item.arguments)}
        call = {"index": index, "id": item.id, "type": "function", "function": function}
        return [chunk({"tool_calls": [call]})]

    def closing(self, finish):
        usage = {"prompt_tokens": 20, "completion_tokens": 9, "total_tokens": 29}
        return [chunk({}, "tool_calls" if finish == "tool" else finish, usage=usage), "data: [DONE]\n\n"]

    def error_body(self, status, words):
        return {"error": {"message": words, "type": "server_error" if status >= 500 else "request_error"}}
