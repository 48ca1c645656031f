"""Google's Gemini API."""

from tests.providers.stand_ins.base import SIGNATURE, Say, StandIn, Think, require
from tests.support import sse

FINISH_REASONS = {"stop": "STOP", "tool": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
STATUSES = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}


def chunk(part, usage=None, **more):
    candidate = {"content": {"role": "model", "parts": [part]}, **more}
    body = {"candidates": [candidate], "modelVersion": "gemini-3-flash", "usageMetadata": usage}
    return sse(body).replace("\n", "\r\n")


class Gemini(StandIn):
    # Its SDK takes a comment for the start of an error.
    ping = "\r\n"

    def check(self, body):
        require(body["contents"][-1]["role"] == "user", "A request must end with a user turn.")
        calls = []
        for content in body["contents"]:
            require(content.get("parts"), "contents.parts must not be empty.")
            results = [part for part in content["parts"] if "functionResponse" in part]
            require(
                len(results) == len(calls), "Each function call needs a function response in the next turn."
            )
            calls = [part for part in content["parts"] if "functionCall" in part]
            require(
                not calls or calls[0].get("thoughtSignature"), "A function call lacks its thought_signature."
            )

    def opening(self):
        return []

    def item(self, index, item, earlier):
        if isinstance(item, Think):
            return [chunk({"text": item.text, "thought": True})]
        call = None if isinstance(item, Say) else {"id": item.id, "name": item.name, "args": item.arguments}
        signed = {"thoughtSignature": SIGNATURE} if call or earlier else {}
        return [chunk(({"functionCall": call} if call else {"text": item.text}) | signed)]

    def closing(self, finish):
        usage = {"promptTokenCount": 20, "candidatesTokenCount": 9, "totalTokenCount": 29}
        return [chunk({"text": ""}, usage, finishReason=FINISH_REASONS[finish])]

    def error_body(self, status, words):
        return {"error": {"code": status, "message": words, "status": STATUSES.get(status, "UNAVAILABLE")}}
