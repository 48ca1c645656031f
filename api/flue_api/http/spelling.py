"""The `agents` client respells an agent's name before it puts it in a URL."""

import re
from collections.abc import Collection

from flue_workers.address import Address, Hop


def kebab_case(name: str) -> str:
    """`ChatRoom`, `chat_room` and `CHAT_ROOM` all become `chat-room`."""
    if not name.isupper():
        name = re.sub(r"(?<!^)(?=[A-Z])", "-", name)
    return name.lower().replace("_", "-").removesuffix("-")


def with_defined_names(address: Address, agents: Collection[str]) -> Address:
    """`address` with each agent named as the app names it. An exact name wins, and none is guessed."""
    return Address(address.tenant, tuple(Hop(_defined(agent, agents), name) for agent, name in address.hops))


def _defined(spelling: str, agents: Collection[str]) -> str:
    if spelling in agents:
        return spelling
    matches = [name for name in agents if kebab_case(name) == spelling]
    return matches[0] if len(matches) == 1 else spelling
