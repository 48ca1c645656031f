"""What a worker serves: the user's app under the deployment's settings."""

from dataclasses import dataclass

from flue_workers.app import App
from flue_workers.engine.runtime import Runtime
from flue_workers.pool.asyncio_pool.child_process import retire_this_process
from flue_workers.settings import Settings


@dataclass
class Service:
    app: App
    settings: Settings

    def make_runtime(self) -> Runtime:
        return Runtime(self.app, self.settings, retire_process=retire_this_process)
