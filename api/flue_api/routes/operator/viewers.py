"""How much of the deployment a caller may see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request

from flue_api.auth.targets import ApiCaller, AsCaller, may_reach, reach, stored_id
from flue_workers.access import checked_tenant
from flue_workers.address import Address
from flue_workers.conversation.encoding import Json, present
from flue_workers.errors import Refusal
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.reports.listing import Filters, OpenRequest, Page
from flue_workers.ledger.reports.summaries import InstanceSummary, SubmissionSummary
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import submissions

Text = Annotated[str | None, Query(min_length=1, max_length=512, pattern=r"^[^\x00]*$")]
Limit = Annotated[int, Query(ge=1, le=200)]
T = TypeVar("T", InstanceSummary, SubmissionSummary, OpenRequest)

_MOST_HIDDEN_PAGES = 50


@dataclass(frozen=True)
class Viewer(ApiCaller):
    request: Request
    #: None for every tenant.
    tenant: str | None

    async def instance(self, uid: str) -> InstanceRow:
        found = await self.runtime.read(instances.get, stored_id(uid))
        if found is None or self.tenant not in (None, found.tenant):
            raise no_such_instance()
        if found.parent_uid is not None and not self.access.is_operator:
            # A parent's gate holds here as it does at the child's own URL.
            await reach(self.request, found.address, write=_writes(self.request), creates=False)
        return found

    async def submission(self, submission_id: str) -> tuple[InstanceRow, SubmissionRow]:
        found = await self.runtime.read(submissions.get, stored_id(submission_id))
        if found is None or self.tenant not in (None, found.tenant):
            raise no_such_submission()
        return await self.instance(found.instance_uid), found

    async def visible(self, items: Sequence[T]) -> list[T]:
        """Those that are in the viewer's tenant, and that no parent's gate keeps from the viewer."""
        addresses = [item.address for item in items]
        allowed = {address for address in set(addresses) if await self._may_see(address)}
        return [item for item, address in zip(items, addresses, strict=True) if address in allowed]

    async def page(
        self,
        field: str,
        verb: Callable[[Transaction, Filters, int], Page[T]],
        as_json: Callable[[T], Json],
        filters: Filters,
        limit: int,
    ) -> Json:
        """One page of a list, with its visible items under `field`."""
        is_indexed = not filters.search or await self.runtime.search_indexer.catch_up(self.tenant)
        items: list[T] = []
        for _ in range(_MOST_HIDDEN_PAGES):
            page = await self.runtime.read(verb, filters, limit - len(items))
            items += await self.visible(page.items)
            # A cursor names the last item, and so would tell that a hidden one matches the search.
            if page.cursor is None or not page.items or page.items[-1:] == items[-1:]:
                break
            filters = replace(filters, cursor=page.cursor)
        more = present(nextCursor=page.cursor, indexing=None if is_indexed else True)
        return {field: [as_json(item) for item in items], **more}

    async def _may_see(self, address: Address) -> bool:
        if self.tenant not in (None, address.tenant):
            return False
        if self.access.is_operator or len(address.hops) == 1:
            return True
        return await may_reach(self.request, address)


async def _viewer(
    request: Request,
    caller: AsCaller,
    tenant: Annotated[str | None, Query(description="Limits the operator to one tenant.")] = None,
) -> Viewer:
    access = caller.access
    access.require_tenant(write=_writes(request))
    named = tenant or request.headers.get("flue-tenant")
    if access.is_operator:
        return Viewer(caller.server, access, request, checked_tenant(named) if named else None)
    if named and named != access.principal.tenant:
        access.require_operator()
    return Viewer(caller.server, access, request, access.principal.tenant)


def _writes(request: Request) -> bool:
    return request.method != "GET"


def no_such_instance() -> Refusal:
    return Refusal(404, "agent_instance_not_found", "There is no instance with that uid.")


def no_such_submission() -> Refusal:
    return Refusal(404, "submission_not_found", "There is no such submission.")


AsViewer = Annotated[Viewer, Depends(_viewer)]
