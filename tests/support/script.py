"""What a prompt tells the scripted model to do.

The newest user message with at least one of these words is the script:

    tokens=N        say "w0 w1 ... " up to N words (3 by default)
    pace_ms=M       pause M ms after each word
    first_ms=M      pause M ms before the first
    tool=NAME:JSON  call this tool before speaking; the JSON has no spaces; repeat it for a batch
    rounds=N        call that batch N times, in N turns
    tag=T           count requests, release holds and queue replies under this name
    fail=CODE       answer with this HTTP status; 429 comes with `Retry-After: 1`
    cut=K           drop the connection after K words of a reply
    stall=K         fall silent for good after K words of a reply
    hold=K          pause after K words of a reply, until the test releases the tag

The last four take a suffix `:N`, which limits them to the tag's first N requests. Words that the
history holds after the script are not repeated, so a properly resumed reply reads `words(N)`.
"""

import re
from dataclasses import dataclass, field

NAMES = {"tokens", "pace_ms", "first_ms", "tool", "rounds", "tag", "fail", "cut", "stall", "hold"}


def words(count):
    """The full text of a reply to `tokens=count`."""
    return "".join(f"w{number} " for number in range(count))


@dataclass
class Script:
    directives: list = field(default_factory=list)
    since: list = field(default_factory=list)
    history_length: int = 0

    @classmethod
    def find(cls, messages):
        script = cls(history_length=len(messages))
        for message in messages:
            pairs = re.findall(r"\b(\w+)=(\S+)", _text(message)) if message["role"] == "user" else []
            if directives := [pair for pair in pairs if pair[0] in NAMES]:
                script.directives, script.since = directives, []
            elif script.directives:
                script.since.append(message)
        return script

    def get(self, name, default=""):
        return dict(self.directives).get(name, default)

    def seconds(self, name):
        return int(self.get(name, 0)) / 1000

    def trigger(self, name, request_number):
        """The number given to `fail`, `cut`, `stall` or `hold`, if it applies to this request."""
        value, _, limit = self.get(name).partition(":")
        applies = value and (not limit or request_number <= int(limit))
        return int(value) if applies else None

    def tool_calls(self):
        if sum(bool(message.get("tool_calls")) for message in self.since) >= int(self.get("rounds", 1)):
            return []
        calls = []
        for index, wanted in enumerate(value for name, value in self.directives if name == "tool"):
            name, _, arguments = wanted.partition(":")
            function = {"name": name, "arguments": arguments}
            call_id = f"call_{self.history_length}_{index}"
            calls.append({"index": index, "id": call_id, "type": "function", "function": function})
        return calls

    def words_left(self):
        spoken = " ".join(_text(message) for message in self.since if message["role"] == "assistant")
        start = len(re.findall(r"\bw\d+\b", spoken))
        return [f"w{number} " for number in range(start, int(self.get("tokens", 3)))]


def _text(message):
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return content or ""
