"""What Prometheus scrapes."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from flue_api.auth.targets import AsCaller, guarded_router
from flue_workers.engine.monitoring.exposition import scrape

router = guarded_router("Operator")


@router.get("/metrics", response_class=PlainTextResponse)
async def read_metrics(caller: AsCaller) -> Response:
    """The whole deployment's metrics, whichever replica answers. Needs the operator's token."""
    caller.access.require_operator()
    return PlainTextResponse(await scrape(caller.runtime), media_type="text/plain; version=0.0.4")
