"""The frames that the server sends."""

from typing import Any

from flue_api.http.spelling import kebab_case
from flue_workers.conversation.encoding import dumps, jsonable, present

_NO_MCP_SERVERS = dumps(
    {"type": "cf_agent_mcp_servers", "mcp": {"servers": {}, "tools": [], "prompts": [], "resources": []}}
)


def greeting(agent: str, name: str, encoded_state: str) -> list[str]:
    has_state = encoded_state != "null"
    identity = {"type": "cf_agent_identity", "name": name, "agent": kebab_case(agent)}
    if not has_state:
        return [dumps(identity), _NO_MCP_SERVERS]
    return [dumps(identity | {"stateFollows": True}), state(encoded_state), _NO_MCP_SERVERS]


def state(encoded: str) -> str:
    return f'{{"type":"cf_agent_state","state":{encoded}}}'


def state_error(error: str) -> str:
    return dumps({"type": "cf_agent_state_error", "error": error})


def chunk(call_id: str, value: Any) -> str:
    return dumps({"type": "rpc", "id": call_id, "success": True, "done": False, "result": jsonable(value)})


def result(call_id: str, value: Any) -> str:
    return dumps(present(type="rpc", id=call_id, success=True, done=True, result=jsonable(value)))


def failure(call_id: str, error: str) -> str:
    return dumps({"type": "rpc", "id": call_id, "success": False, "error": error})
