"""How much of the deployment a caller may see."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request

from flue_api.auth.targets import AsCaller, Caller, reach, stored_id
from flue_workers.access import checked_tenant
from flue_workers.errors import Refusal
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import submissions

Text = Annotated[str | None, Query(min_length=1, max_length=512, pattern=r"^[^\x00]*$")]
Limit = Annotated[int, Query(ge=1, le=200)]


@dataclass(frozen=True)
class Viewer(Caller):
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
