"""Adds to the OpenAPI document what the middleware handles, and so no route declares."""

from typing import Any

from fastapi import FastAPI

from flue_api.auth.targets import INSTANCE
from flue_workers.conversation.encoding import Json

_CHILD = INSTANCE + "/sub/{child_agent}/{child_name}"


def _parameter(name: str, place: str, description: str) -> Json:
    return {
        "name": name,
        "in": place,
        "required": place == "path",
        "description": description,
        "schema": {"type": "string"},
    }


_CHILD_PARAMETERS = [
    _parameter("child_agent", "path", "The child's agent. Repeat `/sub/{agent}/{name}` to go deeper."),
    _parameter("child_name", "path", "The child's name."),
]
_SUBJECT = _parameter("Flue-Subject", "header", "With a tenant's key: the user to act for.")


def complete_openapi(api: FastAPI) -> None:
    describe = api.openapi

    def openapi() -> dict[str, Any]:
        document, paths = describe(), {}
        for path, operations in document["paths"].items():
            is_for_users = path.startswith((INSTANCE, "/conversations"))
            paths[path] = operations | ({"parameters": [_SUBJECT]} if is_for_users else {})
            if path.startswith(INSTANCE):
                paths[path.replace(INSTANCE, _CHILD)] = _for_a_child(operations)
        schemes = {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}}
        return document | {
            "paths": paths,
            "components": document["components"] | schemes,
            "security": [{"bearer": []}],
        }

    api.openapi = openapi  # type: ignore[method-assign]


def _for_a_child(operations: Json) -> Json:
    return {
        method: operation | {"operationId": f"child_{operation['operationId']}", "tags": ["Children"]}
        for method, operation in operations.items()
    } | {"parameters": [*_CHILD_PARAMETERS, _SUBJECT]}
