"""The routes. Each translates a request and delegates it."""

from flue_api import console
from flue_api.routes import (
    approvals,
    events,
    front_ends,
    health,
    history,
    instances,
    keys,
    mcp,
    metrics,
    openai,
    operator,
    reading,
    schedules,
    sending,
    sockets,
    submissions,
    users,
)

ROUTERS = [
    module.router
    for module in (
        sending,
        reading,
        history,
        submissions,
        approvals,
        instances,
        users,
        events,
        schedules,
        sockets,
        front_ends,
        openai,
        mcp,
        keys,
        operator,
        metrics,
        health,
        console,
    )
]
