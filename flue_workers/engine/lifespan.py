"""Holds an app's `lifespan` open for as long as a process runs the app's code."""

import asyncio
import logging

from flue_workers.app import App

log = logging.getLogger(__name__)


class Lifespan:
    """It has a task of its own, because a context such as a task group must end in the task that began it."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._task: asyncio.Task[None] | None = None
        self._entered: asyncio.Future[None] | None = None
        self._should_leave = asyncio.Event()

    async def enter(self) -> None:
        """Raises whatever entering it raised. Once it is entered, calling this again does nothing."""
        if self._app.lifespan is None:
            return
        if self._entered is None:
            self._entered = asyncio.get_running_loop().create_future()
            self._task = asyncio.create_task(self._hold(self._entered))
        await asyncio.shield(self._entered)

    async def leave(self) -> None:
        self._should_leave.set()
        if self._task is not None:
            await self._task

    async def _hold(self, entered: asyncio.Future[None]) -> None:
        assert self._app.lifespan is not None
        try:
            async with self._app.lifespan(self._app):
                entered.set_result(None)
                await self._should_leave.wait()
        except Exception as error:
            if entered.done():
                log.exception("The app's lifespan failed.")
            else:
                self._entered = None
                entered.set_exception(error)
