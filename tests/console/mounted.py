"""Serves the API under a prefix, as part of a team's own FastAPI app. The argument is the port."""

import sys

import uvicorn
from fastapi import FastAPI

from flue_api import create_api
from tests.console.shop import app

if __name__ == "__main__":
    site = FastAPI()
    site.mount("/tools/flue", create_api(app))
    uvicorn.run(site, port=int(sys.argv[1]), log_level="warning")
