"""What a worker serves: the user's app under the deployment's settings, as each of its processes sees it."""

from dataclasses import dataclass
from functools import cached_property

from opentelemetry import trace

from flue_workers.app import App
from flue_workers.app_loader import load_app
from flue_workers.engine.agent.preloading import preload
from flue_workers.engine.runtime import Runtime
from flue_workers.pool import debugging
from flue_workers.pool.app_summary import AppSummary, TrialImport, summarize
from flue_workers.pool.asyncio_pool.child_process import retire_this_process
from flue_workers.pool.blocked_loop import report_blocking_code
from flue_workers.settings import Settings


@dataclass
class Service:
    #: The app, or its name as on the command line. Given a name, only the pool's children import it.
    source: App | str
    settings: Settings
    #: Saves a trial import, if the caller has made one.
    known_summary: AppSummary | None = None
    is_debugged: bool = False

    @cached_property
    def summary(self) -> AppSummary:
        if isinstance(self.source, App):
            return summarize(self.source)
        return self.known_summary or TrialImport(self.source).summary()

    def before_forking(self) -> None:
        preload(self.summary.libraries)

    def after_forking(self) -> None:
        """Runs before the child's event loop, since an app may run one of its own as it is imported."""
        self._app = self.source if isinstance(self.source, App) else load_app(self.source)
        if self.is_debugged:
            debugging.allow_pauses(self._app)
        else:
            debugging.skip_breakpoints()

    async def start_attempt_runtime(self) -> Runtime:
        connections = self.settings.connections_for("attempts")
        runtime = Runtime(
            self._app, self.settings, retire_process=retire_this_process, connections=connections
        )
        await runtime.start()
        await runtime.lifespan.enter()
        if not self.is_debugged:
            report_blocking_code()
        return runtime

    async def start_control_runtime(self) -> Runtime:
        runtime = Runtime(self._app, self.settings, connections=self.settings.connections_for("control"))
        await runtime.start()
        return runtime

    def make_parent_runtime(self) -> Runtime:
        if self.summary.has_tracer_provider and not isinstance(self.source, App):
            # The OTEL_* variables are meant for the app's own provider, which only the children have.
            trace.set_tracer_provider(trace.NoOpTracerProvider())
        return Runtime(App(), self.settings, connections=self.settings.connections_for("parent"))
