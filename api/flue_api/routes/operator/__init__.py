"""The operator's API. A tenant's key sees its own tenant, and the operator's token sees them all."""

from fastapi import APIRouter

from flue_api.routes.operator import deployment, failures, history, instances, submissions

router = APIRouter(
    routes=[
        route
        for part in (deployment, instances, history, submissions, failures)
        for route in part.router.routes
    ]
)
