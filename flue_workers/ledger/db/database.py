"""What both databases offer: a verb runs whole in one transaction, or not at all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection

from flue_workers.ledger.db.transaction import Transaction

T = TypeVar("T")
Verb = Callable[[Transaction], T]


class Database(ABC):
    """Connects on first use. Every method raises `LedgerUnavailable` if the database does not answer."""

    #: Where it is, without any password.
    location: str
    #: What the operator should know about how its URL was read.
    notice: str | None = None

    @abstractmethod
    async def write(self, verb: Verb[T]) -> T:
        """Run `verb` in a transaction and commit it durably. It may be run again after a rollback."""

    @abstractmethod
    async def read(self, verb: Verb[T]) -> T:
        """Run `verb` with no transaction around it: each statement stands alone."""

    @abstractmethod
    async def write_statement(self, verb: Verb[T]) -> T:
        """Like `write`, for a verb that is a single statement and so needs no BEGIN.

        It may be run again after a commit that went unanswered.
        """

    @abstractmethod
    async def alter(self, change: Callable[[Connection], None]) -> None:
        """Run a schema change in a transaction that excludes every other one."""

    async def check_writable(self) -> None:  # noqa: B027
        """Raise `LedgerUnavailable` if the server has become read-only, as in a failover."""

    @abstractmethod
    async def close(self) -> None: ...
