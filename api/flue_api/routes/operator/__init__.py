"""The operator's API. A tenant's key sees its own tenant, and the operator's token sees them all."""

from fastapi import APIRouter

from flue_api.routes.operator import deployment, instances, submissions

router = APIRouter(routes=[*deployment.router.routes, *instances.router.routes, *submissions.router.routes])
