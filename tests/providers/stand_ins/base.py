from typing import NamedTuple

from tests.support import Raw

END = object()  # End the body cleanly, with no closing event.
PING = object()  # Send something that carries no content.
SIGNATURE = "c2lnbmVk"


class Think(NamedTuple):
    text: str


class Say(NamedTuple):
    text: str


class Call(NamedTuple):
    id: str
    name: str
    arguments: dict


class Refused(Exception):
    pass


def require(condition, words):
    if not condition:
        raise Refused(words)


class StandIn:
    """A subclass gives `check`, `opening`, `item`, `closing` and `error_body`."""

    content_type = "text/event-stream"
    ping = ": still here\n\n"

    def answer(self, *items, finish="stop", refusing=None):
        """A reply for `model.queue`. With `refusing`, a request that holds that text gets 400 too."""

        def reply(body):
            try:
                self.check(body)
                require(not refusing or refusing not in str(body), "That content is not supported.")
            except Refused as refusal:
                return self.error(400, str(refusal))
            return Raw(list(self._steps(items, finish)), content_type=self.content_type)

        return reply

    def error(self, status, words="Try later.", headers=None):
        return Raw.json(self.error_body(status, words), status, headers)

    def item_end(self, index, item):
        return []

    def _steps(self, items, finish):
        yield from self.opening()
        said = []
        for item in items:
            if item is END:
                return
            if isinstance(item, Think | Say | Call):
                # An item stays open through any fault that follows it.
                yield from self.item_end(len(said) - 1, said[-1]) if said else ()
                yield from self.item(len(said), item, said)
                said.append(item)
            else:
                yield self.ping if item is PING else item
        yield from self.item_end(len(said) - 1, said[-1]) if said else ()
        yield from self.closing("tool" if any(isinstance(each, Call) for each in said) else finish)
