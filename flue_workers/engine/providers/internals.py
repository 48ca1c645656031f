"""Every use of a private attribute of Pydantic AI or a provider's SDK.

`tests/providers/test_internals.py` fails when a release moves one.
"""

import httpx2
from pydantic_ai.models import Model


def http_client(model: Model) -> httpx2.AsyncClient | None:
    """The HTTP client inside an OpenAI, Anthropic or Google SDK client. None for any other SDK."""
    sdk = getattr(model, "client", None)
    google = getattr(sdk, "_api_client", None)
    found = getattr(google, "_async_httpx_client", None) if google else getattr(sdk, "_client", None)
    return found if isinstance(found, httpx2.AsyncClient) else None
