"""A team's own FastAPI app, with the agents mounted in it."""

from fastapi import FastAPI

from flue_api import create_api
from tests.production.shop import app

agents = create_api(app)
site = FastAPI(lifespan=agents.router.lifespan_context)
site.mount("/v1/ai", agents)


@site.get("/hello")
def hello():
    return "from the site"
