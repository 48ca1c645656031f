"""What a route acts on, once the caller is known to be allowed to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Path, Request
from starlette.requests import HTTPConnection

from flue_api.auth.access import Access
from flue_api.http.bodies import JsonRoute
from flue_api.http.models import ErrorEnvelope
from flue_api.server import Server, server_of
from flue_workers.address import Address, is_storable
from flue_workers.definition import AgentDefinition
from flue_workers.engine.instance.gates import GatedRequest, pass_gates
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Refusal, invalid_request, stream_not_found
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances, ownership
from flue_workers.ledger.instances.ownership import Requester
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.stream import Head

INSTANCE = "/agents/{agent}/{name}"
_CREATING = {("POST", ""), ("POST", "/run"), ("PUT", "/history")}

P = ParamSpec("P")
T = TypeVar("T")


def guarded_router(tag: str) -> APIRouter:
    errors: dict[int | str, dict[str, Any]] = {
        codes: {"model": ErrorEnvelope, "description": description}
        for codes, description in (("4XX", "Refused; nothing was stored"), ("5XX", "Failed; try again"))
    }
    return APIRouter(tags=[tag], route_class=JsonRoute, responses=errors)


@dataclass(frozen=True)
class ApiCaller:
    """Whoever sent a request, with what their credential allows."""

    server: Server
    access: Access

    @property
    def runtime(self) -> Runtime:
        return self.server.runtime


@dataclass(frozen=True)
class Target(ApiCaller):
    """An address that the request may reach.

    The instance there can be deleted, and made again by someone else, while the request is under way.
    So each method checks the owner of the instance that it finds.
    """

    connection: HTTPConnection
    address: Address
    agent: AgentDefinition
    requester: Requester
    #: An instance whose owner has been checked already.
    checked_uid: str | None = None

    async def instance(self) -> InstanceRow:
        if (found := await self.runtime.read(instances.find, self.address)) is None:
            raise stream_not_found()
        ownership.require_owner(found, self.requester)
        return found

    async def head(self) -> Head:
        if (found := await self.runtime.readers.head_at(self.address.key)) is None:
            raise stream_not_found()
        is_checked = not self.requester.only_own or found.uid == self.checked_uid
        if not is_checked and (await self.instance()).uid != found.uid:
            raise stream_not_found()
        return found

    async def write(
        self, verb: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a verb that finds its instance by address. A user gets 404 if there is no root to own."""

        def as_owner(tx: Transaction) -> T:
            if self.requester.only_own:
                if (root := instances.lock_at(tx, self.address.lineage()[0])) is None:
                    raise stream_not_found()
                ownership.require_owner(root, self.requester)
            return verb(tx, *args, **kwargs)

        return await self.runtime.write(as_owner)


async def caller(request: Request) -> ApiCaller:
    return ApiCaller(server_of(request), request.scope["flue.access"])


async def reach(connection: HTTPConnection, address: Address, *, write: bool, creates: bool) -> Target:
    """The one access check: the credential, the path, the owner and each parent's gate.

    A request that `creates` goes on to a verb that checks the owner under the lock. For a root, which
    no gate guards, that check is enough, and a message costs no extra query.
    """
    server, access = server_of(connection), connection.scope["flue.access"]
    requester = access.require(address, write=write)
    agent, is_child, root = server.runtime.app.route(address)[-1], len(address.hops) > 1, None
    if requester.only_own and (is_child or not creates):
        root = await server.runtime.read(instances.find, address.lineage()[0])
    if root is not None:
        ownership.require_owner(root, requester)
    if is_child:
        gated = GatedRequest(
            method=connection.scope.get("method", "WEBSOCKET"),
            headers=connection.headers,
            query=connection.query_params,
            principal=access.principal,
            requester=requester,
            creates=creates,
        )
        await pass_gates(server.runtime, address, gated)
    return Target(server, access, connection, address, agent, requester, root.uid if root else None)


async def may_reach(connection: HTTPConnection, address: Address) -> bool:
    """Whether the request may read the instance at `address`. Lists use it to leave out what it may not."""
    try:
        await reach(connection, address, write=False, creates=False)
    except Refusal:
        return False
    return True


async def _target(
    request: Request,
    agent: Annotated[str, Path(description="The agent's name.")],
    name: Annotated[str, Path(description="The instance's name, which the caller chooses.")],
) -> Target:
    write = request.method not in ("GET", "HEAD")
    creates = (request.method, request.scope["path"].rpartition("/agents/_/_")[2]) in _CREATING
    return await reach(request, request.scope["flue.address"], write=write, creates=creates)


def stored_id(segment: str) -> str:
    """An id from the path, which the middleware left encoded."""
    if not is_storable(decoded := unquote(segment)):
        raise invalid_request("An id cannot hold NUL.")
    return decoded


def public_url(request: Request, raw_path: str) -> str:
    return f"{request.url.scheme}://{request.url.netloc}{raw_path}"


AtInstance = Annotated[Target, Depends(_target)]
AsCaller = Annotated[ApiCaller, Depends(caller)]
