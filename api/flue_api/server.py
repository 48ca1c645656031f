"""What one API replica keeps for as long as it runs."""

from starlette.requests import HTTPConnection

from flue_api.auth.credentials import Credentials
from flue_api.sockets.broker import Broker
from flue_workers.app import App
from flue_workers.coordination.health import RedisHealth
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger import migrations
from flue_workers.settings import Settings


class Server:
    def __init__(self, app: App, settings: Settings) -> None:
        self.settings = settings
        self.runtime = Runtime(app, settings)
        self.credentials = Credentials(self.runtime)
        self.sockets = Broker(self.runtime)
        self.redis_health = RedisHealth(self.runtime.redis)
        self._has_schema = False

    async def prepare(self) -> None:
        """Called before each request, because an app that is mounted in another gets no startup event."""
        await self.runtime.lifespan.enter()
        if not self._has_schema:
            await migrations.migrate(self.runtime.ledger)
            self._has_schema = True

    def begin_shutdown(self) -> None:
        """End every live read, so that its client moves to another replica."""
        self.runtime.readers.end_all()

    async def close(self) -> None:
        await self.sockets.close()
        await self.credentials.close()
        await self.redis_health.close()
        await self.runtime.close()


def server_of(connection: HTTPConnection) -> Server:
    server: Server = connection.app.state.server
    return server
