"""The piece of work that user code runs as part of, which gives its steps and messages stable keys."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from flue_workers.conversation.encoding import dumps


class Scope(ABC):
    """One tool call, or one callback. Running it again yields the same keys."""

    def __init__(self, identity: str) -> None:
        self.identity = identity
        self._uses = Counter[str]()

    def key(self, *name: object) -> str:
        """A key for the next use of `name`. A loop that uses a name twice gets two."""
        label = dumps(name)
        self._uses[label] += 1
        return hashlib.sha256(dumps([self.identity, label, self._uses[label]]).encode()).hexdigest()[:32]

    @property
    @abstractmethod
    def steps(self) -> Mapping[str, Any]: ...

    @abstractmethod
    async def save_step(self, key: str, name: str, value: Any, seconds: float) -> None: ...

    async def emit(self, name: str, data: Any) -> None:
        raise RuntimeError("emit() works only in a tool, while a reply is being written.")


running_scope: ContextVar[Scope | None] = ContextVar("running_scope", default=None)
