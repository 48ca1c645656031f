"""Where a client finds an instance and its files."""

from fastapi import Request

from flue_api.auth.targets import public_url
from flue_workers.address import Address
from flue_workers.conversation.encoding import Json


def instance_url(request: Request, address: Address) -> str:
    return public_url(request, request.scope.get("root_path", "") + address.path)


def file_url(instance_url: str, file: Json) -> str:
    return f"{instance_url}/attachments/{file['id']}"
