"""OpenAI's Responses API, which pairs each reasoning item with the item that follows it."""

import json
import secrets
from itertools import pairwise

from tests.providers.stand_ins.base import SIGNATURE, Say, StandIn, Think, require
from tests.providers.stand_ins.chat import Chat
from tests.support import sse

RESPONSE = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6.1-sol", "output": []}


def event(kind, **fields):
    return sse({"type": f"response.{kind}", "sequence_number": 0, **fields}, f"response.{kind}")


class Responses(StandIn):
    error_body = Chat.error_body

    def check(self, body):
        for before, item in pairwise([{}, *body["input"], {}]):
            # An item that followed reasoning has that reasoning's id inside its own.
            own, reasoning = item.get("id", ""), before.get("id", "")
            if before.get("type") == "reasoning" and reasoning:
                words = f"Item '{reasoning}' was provided without its required following item."
                require(own.endswith(reasoning), words)
            elif "_rs_" in own:
                require(False, f"Item '{own}' was provided without its required 'reasoning' item.")
        calls, outputs = (
            [item["call_id"] for item in body["input"] if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        require(sorted(calls) == sorted(outputs), "No tool output found for a function call.")

    def opening(self):
        return [event("created", response=RESPONSE | {"status": "in_progress"})]

    def item(self, index, item, earlier):
        follows_reasoning = earlier and isinstance(earlier[-1], Think)
        self._id = self._id if follows_reasoning else secrets.token_hex(6)
        if isinstance(item, Think):
            self._id = f"rs_{self._id}"
            added = {"type": "reasoning", "id": self._id, "summary": []}
            at = {"item_id": self._id, "output_index": index, "summary_index": 0}
            return [
                event("output_item.added", output_index=index, item=added),
                event("reasoning_summary_part.added", part={"type": "summary_text", "text": ""}, **at),
                event("reasoning_summary_text.delta", delta=item.text, **at),
                event("output_item.done", output_index=index, item=added | {"encrypted_content": SIGNATURE}),
            ]
        if isinstance(item, Say):
            added = {"type": "message", "id": f"msg_{self._id}", "role": "assistant", "content": []}
            at = {"item_id": added["id"], "output_index": index, "content_index": 0}
            return [
                event("output_item.added", output_index=index, item=added),
                event("output_text.delta", delta=item.text, **at),
            ]
        added = {"type": "function_call", "id": f"fc_{self._id}", "call_id": item.id, "name": item.name}
        at = {"item_id": added["id"], "output_index": index}
        return [
            event("output_item.added", output_index=index, item=added | {"arguments": ""}),
            event("function_call_arguments.delta", delta=json.dumps(item.arguments), **at),
        ]

    def closing(self, finish):
        response = RESPONSE | {"usage": {"input_tokens": 20, "output_tokens": 9, "total_tokens": 29}}
        if reason := {"length": "max_output_tokens", "content_filter": "content_filter"}.get(finish):
            details = {"status": "incomplete", "incomplete_details": {"reason": reason}}
            return [event("incomplete", response=response | details)]
        return [event("completed", response=response | {"status": "completed"})]
