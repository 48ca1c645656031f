"""What the protocols' tests have the scripted model do, and how they look at what was stored."""

import json
import secrets

from tests.support import chat_stream, query

REFUND = 'tool=refund:{"amount":5}'
WEATHER = 'tool=weather:{"city":"Oslo"}'
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
PIXEL = "data:image/png;base64,aGk="


def calling(name, arguments, *text):
    """A model response that says `text` and then calls a tool."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"index": 0, "id": f"call_{secrets.token_hex(4)}", "type": "function", "function": function}
    return chat_stream(*text, {"tool_calls": [call]}, finish="tool_calls")


def said_by(role, request):
    """Everything that a request to the model holds under that role."""
    return json.dumps([each.get("content") for each in request["messages"] if each["role"] == role])


def submissions_with(cluster, tag):
    """How many stored submissions have the tag in their message."""
    ((count,),) = query(
        cluster.database_url, f"SELECT count(*) FROM flue_submissions WHERE message LIKE '%{tag}%'"
    )
    return count
