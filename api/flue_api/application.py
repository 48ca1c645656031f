"""Puts the server together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import RedirectResponse

from flue_api.auth.middleware import AuthMiddleware
from flue_api.http.failures import add_error_handlers
from flue_api.openapi import complete_openapi
from flue_api.routes import ROUTERS
from flue_api.server import Server
from flue_workers.app import App
from flue_workers.settings import Settings

_DESCRIPTION = """\
Every route under `/agents/{agent}/{name}` also works for a child, with any number of
`/sub/{agent}/{name}` after it. A WebSocket at the same path speaks the `agents` client's protocol.
"""
_EXPOSED = ["Stream-Next-Offset", "Stream-Up-To-Date", "Location", "Retry-After", "flue-error-ref"]


def create_api(app: App, settings: Settings | None = None) -> FastAPI:
    """Connects to nothing until its first request, so it also works mounted, where no lifespan runs."""
    server = Server(app, settings or Settings.load())

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await server.runtime.lifespan.enter()
        yield
        await server.close()

    api = FastAPI(
        title="Flue Workers",
        version=version("flue-workers"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        # Its spans quote the query, which may hold a token.
        telemetry={"tracing": False},
    )
    api.state.server = server
    complete_openapi(api)
    for router in ROUTERS:
        # On the routers, not the app, so that the middleware below can answer for a body that is too large.
        api.include_router(router, max_body_size=server.settings.max_body_bytes)
    api.add_api_route("/", _open_console, methods=["GET", "HEAD"], include_in_schema=False)
    add_error_handlers(api, ROUTERS)
    api.add_middleware(AuthMiddleware, server=server)
    if origins := server.settings.cors_origins:
        api.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
            allow_headers=["*"],
            allow_credentials=True,
            expose_headers=_EXPOSED,
        )
    return api


async def _open_console() -> RedirectResponse:
    """The URL is relative, so that it works under any prefix."""
    return RedirectResponse("console/")
