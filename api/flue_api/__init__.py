"""The HTTP and WebSocket server. `create_api(app)` gives a FastAPI app to serve or to mount."""

from flue_api.application import create_api

__all__ = ["create_api"]
