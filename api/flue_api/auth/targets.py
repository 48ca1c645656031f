"""What a route acts on, once the caller is known to be allowed to."""

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Path, Request
from starlette.requests import HTTPConnection

from flue_api.auth.credentials import Access
from flue_api.http.bodies import JsonRoute
from flue_api.http.models import ErrorEnvelope
from flue_api.server import Server, server_of
from flue_workers.address import Address, is_storable
from flue_workers.definition import AgentDefinition
from flue_workers.engine.instance.gates import GatedRequest, pass_gates
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import invalid_request, stream_not_found
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.stream import Head

INSTANCE = "/agents/{agent}/{name}"


def guarded_router(tag: str) -> APIRouter:
    errors: dict[int | str, dict[str, Any]] = {
        codes: {"model": ErrorEnvelope, "description": description}
        for codes, description in (("4XX", "Refused; nothing was stored"), ("5XX", "Failed; try again"))
    }
    return APIRouter(tags=[tag], route_class=JsonRoute, responses=errors)


@dataclass(frozen=True)
class Caller:
    server: Server
    access: Access

    @property
    def runtime(self) -> Runtime:
        return self.server.runtime


@dataclass(frozen=True)
class Target(Caller):
    address: Address
    agent: AgentDefinition

    async def instance(self) -> InstanceRow:
        if (found := await self.runtime.read(instances.find, self.address)) is None:
            raise stream_not_found()
        return found

    async def head(self) -> Head:
        if (found := await self.runtime.readers.head_at(self.address.key)) is None:
            raise stream_not_found()
        return found


async def caller(request: Request) -> Caller:
    return Caller(server_of(request), request.scope["flue.access"])


async def reach(connection: HTTPConnection, address: Address, *, write: bool, creates: bool) -> Target:
    """The one access check: what the credential allows, whether the path exists, and each parent's gate."""
    server, access = server_of(connection), connection.scope["flue.access"]
    access.require(address, write=write)
    agent = server.runtime.app.route(address)[-1]
    if len(address.hops) > 1:
        gated = GatedRequest(
            method=connection.scope.get("method", "WEBSOCKET"),
            headers=connection.headers,
            query=connection.query_params,
            principal=access.principal,
            creates=creates,
        )
        await pass_gates(server.runtime, address, gated)
    return Target(server, access, address, agent)


async def _target(
    request: Request,
    agent: Annotated[str, Path(description="The agent's name.")],
    name: Annotated[str, Path(description="The instance's name, which the caller chooses.")],
) -> Target:
    write = request.method not in ("GET", "HEAD")
    creates = request.method == "POST" and request.scope["path"].endswith("/agents/_/_")
    return await reach(request, request.scope["flue.address"], write=write, creates=creates)


def stored_id(segment: str) -> str:
    """An id from the path, which the middleware left encoded."""
    if not is_storable(decoded := unquote(segment)):
        raise invalid_request("An id cannot hold NUL.")
    return decoded


def public_url(request: Request, raw_path: str) -> str:
    return f"{request.url.scheme}://{request.url.netloc}{raw_path}"


AtInstance = Annotated[Target, Depends(_target)]
AsCaller = Annotated[Caller, Depends(caller)]
