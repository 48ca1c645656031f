"""The routes. Each translates a request and delegates it."""

from flue_api import console
from flue_api.routes import (
    approvals,
    front_ends,
    health,
    history,
    instances,
    keys,
    metrics,
    operator,
    reading,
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
        sockets,
        front_ends,
        keys,
        operator,
        metrics,
        health,
        console,
    )
]
