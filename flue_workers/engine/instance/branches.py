"""The parallel branches of a scope's code. A replay may run them in any order, so each is told apart."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, replace


class Branches:
    """Made in the scope's own task. Any other task that takes a step is a branch."""

    def __init__(self) -> None:
        self._task = asyncio.current_task()

    @property
    def name(self) -> str | None:
        """Empty in the scope's own task, and None in a branch that has no name yet."""
        branch = self._current()
        return branch.name if branch else ""

    @property
    def last_step(self) -> str | None:
        branch = self._current()
        return branch.last_step if branch else None

    def enter(self) -> None:
        """Make the calling task a branch, unless it is one already or is the scope's own."""
        task, branch = asyncio.current_task(), self._current()
        if task is not self._task and (branch is None or branch.task is not task):
            _branch.set(_Branch(self, task, last_step=self.last_step))

    def record_step(self, name: str, key: str) -> None:
        """Record a step that the calling task takes."""
        self.enter()
        if branch := self._current():
            # A new object, so that tasks which this one has started keep the step that they began after.
            _branch.set(replace(branch, name=branch.name or name, last_step=key))

    def record_run(self, key: str) -> None:
        """Record a nested agent's run, for the branch that started the calling task."""
        if branch := self._current():
            branch.name, branch.last_step = branch.name or key, key

    def _current(self) -> "_Branch | None":
        branch = _branch.get()
        return branch if branch and branch.among is self else None


@dataclass
class _Branch:
    among: Branches
    task: object
    #: It is known by the first step that it takes.
    name: str | None = None
    #: The key of its latest step, or of the one that it was started after.
    last_step: str | None = None


_branch: ContextVar[_Branch | None] = ContextVar("branch", default=None)
