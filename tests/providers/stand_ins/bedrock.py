"""Amazon Bedrock's ConverseStream, in AWS's binary event stream."""

import json
import struct
from zlib import crc32

from tests.providers.stand_ins.base import SIGNATURE, Say, StandIn, Think, require

STOP_REASONS = {
    "stop": "end_turn",
    "tool": "tool_use",
    "length": "max_tokens",
    "content_filter": "content_filtered",
}
ERRORS = {400: "ValidationException", 429: "ThrottlingException", 500: "InternalServerException"}
STRING = 7


def event(kind, **fields):
    named = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", STRING, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(fields).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return message + struct.pack(">I", crc32(message))


def delta(index, **fields):
    return event("contentBlockDelta", contentBlockIndex=index, delta=fields)


class Bedrock(StandIn):
    content_type = "application/vnd.amazon.eventstream"

    def check(self, body):
        roles = [message["role"] for message in body["messages"]]
        require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "Roles must alternate.")
        calls = []
        for message in body["messages"]:
            blocks = message["content"]
            require(blocks and all(block.get("text", "x").strip() for block in blocks), "Content is blank.")
            results = [block["toolResult"]["toolUseId"] for block in blocks if "toolResult" in block]
            require(sorted(results) == sorted(calls), "Expected a toolResult block for each toolUse block.")
            calls = [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]
            for reasoning in (block["reasoningContent"] for block in blocks if "reasoningContent" in block):
                require(reasoning["reasoningText"].get("signature") == SIGNATURE, "Invalid signature.")

    def opening(self):
        return [event("messageStart", role="assistant")]

    def item(self, index, item, earlier):
        if isinstance(item, Think):
            return [delta(index, reasoningContent={"text": item.text})]
        if isinstance(item, Say):
            return [delta(index, text=item.text)]
        start = {"toolUse": {"toolUseId": item.id, "name": item.name}}
        return [
            event("contentBlockStart", contentBlockIndex=index, start=start),
            delta(index, toolUse={"input": json.dumps(item.arguments)}),
        ]

    def item_end(self, index, item):
        if isinstance(item, Think):
            yield delta(index, reasoningContent={"signature": SIGNATURE})
        yield event("contentBlockStop", contentBlockIndex=index)

    def closing(self, finish):
        usage = {"inputTokens": 20, "outputTokens": 9, "totalTokens": 29}
        return [event("messageStop", stopReason=STOP_REASONS[finish]), event("metadata", usage=usage)]

    def error_body(self, status, words):
        return {"__type": ERRORS.get(status, "ServiceUnavailableException"), "message": words}
