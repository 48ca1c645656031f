"""The ledger as an `Instance` uses it: behind its holder's fence, and with no write repeated by a replay."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from flue_workers.engine.instance.scope import running_scope
from flue_workers.engine.stores import P, Stores, T, Verb
from flue_workers.errors import RpcError
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import fence
from flue_workers.ledger.submissions.fence import Authority
from flue_workers.ledger.submissions.steps import Step

FencedVerb = Callable[[Transaction, Authority], T]


class ReadOnly(RpcError):
    def __init__(self) -> None:
        super().__init__("Connection is readonly")


class FencedLedger:
    def __init__(
        self, stores: Stores, uid: str, authority: Authority, above: tuple[Authority, ...], *, readonly: bool
    ) -> None:
        self._stores = stores
        self._uid = uid
        self._authority = authority
        self._above = above
        self._readonly = readonly
        self._is_attempt = any(isinstance(each, Claim) for each in (*above, authority))

    async def read(self, verb: Verb[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """An attempt waits out an outage. A socket's handler is told of it."""
        if not self._is_attempt:
            return await self._stores.read(verb, *args, **kwargs)
        with busy():
            return await self._stores.write_with_retry(verb, *args, **kwargs)

    async def write(self, verb: FencedVerb[T], *, readonly_too: bool = False) -> T:
        """For a verb that is safe to repeat."""
        write = self._stores.write if not self._is_attempt else self._stores.write_with_retry
        with busy():
            return await write(self._fenced(verb, readonly_too))

    async def effect(self, name: str, about: list[str], verb: FencedVerb[Any]) -> Any:
        return await self.write_once(effect_key(name, self._uid, *about), name, verb)

    async def write_once(
        self, key: str | None, name: str, verb: FencedVerb[Any], *, readonly_too: bool = False
    ) -> Any:
        """Write, unless an earlier attempt did so under this key. The verb's result must be JSON."""
        scope, fenced = running_scope.get(), self._fenced(verb, readonly_too)
        if scope is None or key is None:
            return await self._stores.write(fenced)
        with busy():
            return await scope.log.once(key, name, fenced)

    def _fenced(self, verb: FencedVerb[T], readonly_too: bool) -> Callable[[Transaction], T]:
        if self._readonly and not readonly_too:
            raise ReadOnly

        def fenced(tx: Transaction) -> T:
            for authority in self._above:
                fence.hold(tx, authority)
            return verb(tx, self._authority)

        return fenced


def effect_key(*name: object) -> str | None:
    """None outside an attempt, where nothing is replayed."""
    if (scope := running_scope.get()) is None:
        return None
    scope.host.check_running()
    return scope.keys.of_effect(*name)


async def recorded(key: str | None) -> Step | None:
    if (scope := running_scope.get()) is None or key is None:
        return None
    await scope.load()
    return scope.log.steps.get(key)


def busy() -> AbstractContextManager[None]:
    scope = running_scope.get()
    return scope.host.waiter.busy() if scope and scope.may_wait else nullcontext()
