"""The keys of a scope's steps and effects. Running its code again yields the same ones."""

import asyncio
from collections import Counter

from flue_workers.conversation.encoding import dumps, json_hash
from flue_workers.engine.instance.branches import Branches
from flue_workers.engine.workflows.activity import Activity, Task


class Keys:
    def __init__(self, identity: str, branches: Branches, activity: Activity, *, is_workflow: bool) -> None:
        self._identity = identity
        self._branches = branches
        self._activity = activity
        self._is_workflow = is_workflow
        self._uses = Counter[str]()
        #: For each name, the work that it stands for and the task that last used it.
        self._names: dict[str, tuple[str, Task | None]] = {}

    def of_name(self, *name: object) -> str:
        """A key that is the same for every use of `name`."""
        return hashed(self._identity, dumps(name), 1)

    def next(self, *name: object) -> str:
        """A key for the next use of `name`. A loop that uses a name twice gets two."""
        label = dumps(name)
        self._uses[label] += 1
        return hashed(self._identity, label, self._uses[label])

    def of_effect(self, *name: object) -> str:
        """Like `next`, but a parallel branch counts from its last step, as branches replay in any order."""
        last_step = self._branches.last_step
        return self.next(*name, *([last_step] if last_step else []))

    def of_step(self, kind: str, name: str, work: str | None = None) -> str:
        """The key of a step or a wait. With `work`, which describes it, every use of the name shares one."""
        self._claim_name(kind, name, work or kind)
        if work:
            key = self.of_name(kind, name)
        else:
            key = self.next(kind, name) if self._is_workflow else self.of_effect(kind, name)
        self._branches.record_step(name, key)
        return key

    def _claim_name(self, kind: str, name: str, work: str) -> None:
        """Refuse a name that a replay could not tell from an earlier use of it."""
        if not isinstance(name, str) or not name:
            raise ValueError(f"A step's name must be text, not {name!r}.")
        if name in self._names and (self._is_workflow or kind == "ask"):
            earlier_work, task = self._names[name]
            is_parallel = kind != "ask" and self._activity.runs_beside_current_task(task)
            if kind == "step" or earlier_work != work or is_parallel:
                raise used_twice(name)
        self._names[name] = work, asyncio.current_task()


def hashed(*parts: object) -> str:
    return json_hash(parts)[:32]


def used_twice(name: str) -> ValueError:
    return ValueError(
        f"The name {name!r} is used twice for different work. Steps are matched by name, so give each its "
        'own, as in f"fetch-{number}". To ask one child again, pass `step=`.'
    )
