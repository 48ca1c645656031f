"""The web console: static files that call the public API from the browser. They need no credential."""

from flue_api.console.files import router

__all__ = ["router"]
