"""Stand-ins for five providers' APIs. Each speaks its wire format, and refuses what its provider refuses.

A response is written once for all of them, as a list of `Think`, `Say` and `Call` items and of the
scripted model's own steps, such as `CUT`.
"""

from tests.providers.stand_ins.anthropic import Anthropic
from tests.providers.stand_ins.base import END, PING, Call, Say, Think
from tests.providers.stand_ins.bedrock import Bedrock
from tests.providers.stand_ins.chat import Chat
from tests.providers.stand_ins.gemini import Gemini
from tests.providers.stand_ins.responses import Responses

STAND_INS = {
    "chat": Chat(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "bedrock": Bedrock(),
    # The SDKs' other HTTP client, which raises errors of its own.
    "chat-aiohttp": Chat(),
    "anthropic-aiohttp": Anthropic(),
}

__all__ = ["END", "PING", "STAND_INS", "Call", "Say", "Think"]
