"""Edits to instances' state, one at a time across the whole cluster."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from flue_workers.conversation.encoding import Json, dumps, jsonable, loads
from flue_workers.engine.stores import Stores
from flue_workers.errors import LedgerUnavailable, RpcError
from flue_workers.ids import new_id
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import state
from flue_workers.ledger.submissions import fence
from flue_workers.ledger.submissions.fence import Authority

_LONGEST_PAUSE = 0.05

#: Runs a verb on an instance, behind whatever fences its caller is under.
Fenced = Callable[[Callable[[Transaction, Authority], Any]], Awaitable[Any]]

_editing: ContextVar[frozenset[tuple[str, object]]] = ContextVar("editing", default=frozenset())


class StateTooLarge(RpcError):
    pass


@dataclass
class Edit:
    value: Any
    #: Once the block has ended, these describe what is stored.
    encoded: str
    version: int


class StateEditor:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        # Editors in one process queue here, so only one of them at a time polls the ledger.
        self._lines: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def edit(
        self, uid: str, fenced: Fenced, initial: str, recorded: Fenced | None
    ) -> AsyncIterator[Edit]:
        """With `recorded`, the edit is stored through that, along with the state that it began with."""
        if (mark := (uid, asyncio.current_task())) in (outer := _editing.get()):
            raise RuntimeError("edit_state() cannot be nested: it would wait for itself.")
        token = new_id("edit")
        async with self._lines.setdefault(uid, asyncio.Lock()):
            version, stored = await self._take_lease(fenced, token)
            edit = Edit(loads(stored or initial), stored or initial, version)
            renewing = asyncio.create_task(self._keep_lease(uid, token))
            _editing.set(outer | {mark})
            try:
                yield edit
                before, changed = edit.encoded, self._encoded(edit.value)

                def store(tx: Transaction, held: Authority) -> Json:
                    if changed == before:
                        fence.hold(tx, held)
                    stored = version if changed == before else state.write(tx, held, token, changed)
                    return {"before": before, "version": stored}

                if recorded or changed != before:
                    edit.version, edit.encoded = (await (recorded or fenced)(store))["version"], changed
            finally:
                _editing.set(outer)
                renewing.cancel()
                if edit.version == version:
                    with suppress(LedgerUnavailable):
                        await self._stores.write_statement(state.unlock, uid, token)

    def _encoded(self, value: Any) -> str:
        encoded, limit = dumps(jsonable(value)), self._stores.settings.max_state_bytes
        if len(encoded) > limit:
            raise StateTooLarge(f"The state would be larger than {limit} bytes.")
        return encoded

    async def _take_lease(self, fenced: Fenced, token: str) -> tuple[int, str | None]:
        lease, pause = self._stores.settings.lease, 0.002
        while (taken := await fenced(lambda tx, held: state.lock(tx, held, token, lease))) is None:
            await asyncio.sleep(random.uniform(0, pause))
            pause = min(pause * 2, _LONGEST_PAUSE)
        version, stored = taken
        return version, stored

    async def _keep_lease(self, uid: str, token: str) -> None:
        lease = self._stores.settings.lease
        while True:
            await asyncio.sleep(lease / 3)
            with suppress(LedgerUnavailable):
                await self._stores.write_statement(state.renew, uid, token, lease)
