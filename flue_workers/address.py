"""Where an instance lives: a tenant and a chain of (agent, name) hops."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from flue_workers.errors import invalid_request

MAX_NAME_LENGTH = 512


class Hop(NamedTuple):
    agent: str
    name: str


@dataclass(frozen=True)
class Address:
    tenant: str
    hops: tuple[Hop, ...]

    @classmethod
    def root(cls, tenant: str, agent: str, name: str) -> Self:
        return cls(tenant, (Hop(agent, checked_name(name)),))

    @classmethod
    def split(cls, tenant: str, raw_path: str) -> tuple[Self, list[str]]:
        """Read a percent-encoded path, giving its address and the decoded segments after it."""
        # A name may hold an encoded slash, so split before decoding.
        segments = [_decoded(segment) for segment in raw_path.split("/")[1:]]
        if len(segments) < 3 or segments[0] != "agents":
            raise invalid_request("An instance's path is /agents/{agent}/{name}.")
        hops, rest = [Hop(segments[1], checked_name(segments[2]))], segments[3:]
        while len(rest) >= 3 and rest[0] == "sub":
            hops.append(Hop(rest[1], checked_name(rest[2])))
            rest = rest[3:]
        return cls(tenant, tuple(hops)), rest

    @classmethod
    def parse(cls, tenant: str, raw_path: str) -> Self:
        address, rest = cls.split(tenant, raw_path.rstrip("/"))
        if rest:
            raise invalid_request("The path must end at an instance's name.")
        return address

    @property
    def agent(self) -> str:
        return self.hops[-1].agent

    @property
    def name(self) -> str:
        return self.hops[-1].name

    @cached_property
    def path(self) -> str:
        """The one spelling of this address's URL path."""
        hops = (f"{quote(agent, safe='')}/{quote(name, safe='')}" for agent, name in self.hops)
        return "/agents/" + "/sub/".join(hops)

    @cached_property
    def key(self) -> str:
        """Stands for the address in indexes, which a long path would overflow."""
        return hashlib.sha256(f"{self.path} {self.tenant}".encode()).hexdigest()[:40]

    def child(self, agent: str, name: str) -> "Address":
        return Address(self.tenant, (*self.hops, Hop(agent, checked_name(name))))

    def sibling(self, name: str) -> "Address":
        return Address(self.tenant, self.hops[:-1]).child(self.agent, name)

    def check_depth(self, max_depth: int) -> None:
        if len(self.hops) > max_depth:
            raise invalid_request(f"Instances nest at most {max_depth} levels deep, the root included.")

    def lineage(self) -> list["Address"]:
        """The root first, this address last."""
        return [Address(self.tenant, self.hops[:depth]) for depth in range(1, len(self.hops))] + [self]

    def holds(self, other: "Address") -> bool:
        """Whether `other` is this address or lies under it."""
        return self.tenant == other.tenant and other.hops[: len(self.hops)] == self.hops


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not name.strip() or name in (".", ".."):
        raise invalid_request("An instance's name must be text, and cannot be blank, '.' or '..'.")
    if len(name) > MAX_NAME_LENGTH:
        raise invalid_request(f"An instance's name has at most {MAX_NAME_LENGTH} characters.")
    if not is_storable(name):
        raise invalid_request("An instance's name cannot hold NUL or a lone surrogate.")
    return name


def is_storable(text: str) -> bool:
    """Whether a plain text column can hold `text`."""
    return "\0" not in text and text == text.encode(errors="replace").decode()


def _decoded(segment: str) -> str:
    try:
        return unquote(segment, errors="strict")
    except UnicodeDecodeError:
        raise invalid_request("The path is not percent-encoded UTF-8.") from None
