"""Probes. They need no credential."""

from fastapi import APIRouter, Request, Response

from flue_api.http.models import ErrorEnvelope, Wire
from flue_api.http.responses import json_response
from flue_api.server import server_of
from flue_workers.conversation.encoding import present
from flue_workers.ledger.cluster import workers

router = APIRouter(tags=["Health"])
_PUBLIC: dict[str, list[str]] = {"security": []}


class Health(Wire):
    ok: bool


class Readiness(Wire):
    ready: bool
    workers: int
    #: What is wrong with Redis, if anything is.
    degraded: str | None = None


@router.get("/healthz", response_model=Health, openapi_extra=_PUBLIC)
async def healthz() -> Response:
    """The process is alive."""
    return json_response({"ok": True})


@router.get(
    "/readyz", response_model=Readiness, responses={503: {"model": ErrorEnvelope}}, openapi_extra=_PUBLIC
)
async def readyz(request: Request) -> Response:
    """Messages can be admitted. That takes only the ledger: without Redis or workers they wait there."""
    server = server_of(request)
    await server.prepare()
    await server.runtime.ledger.check_writable()
    live = [each for each in await server.runtime.read(workers.all_workers) if each.takes_work]
    degraded = await server.redis_health.problem()
    return json_response(present(ready=True, workers=len(live), degraded=degraded))
