"""Which part of a run's usage counter has been counted already.

A tool that passes `usage=ctx.usage` has a nested agent add to the served run's counter. That counter is
read for the submission's usage, and the nested agent's steps have put the same tokens there.
"""

import weakref

from pydantic_ai.usage import RunUsage

from flue_workers.conversation.usage import Usage

_NOTHING = Usage()
#: By the counter's `id`, since it cannot be hashed.
_counted: dict[int, Usage] = {}


def counted_in(counter: RunUsage) -> Usage:
    return _counted.get(id(counter), _NOTHING)


def mark_counted(counter: RunUsage, spent: Usage) -> None:
    if id(counter) not in _counted:
        weakref.finalize(counter, _counted.pop, id(counter))
    _counted[id(counter)] = counted_in(counter) + spent
