"""Follow a conversation's updates by long-poll, with no gap and no repeat across reconnects."""

from collections.abc import AsyncGenerator

from flue_workers.client.chunks import CLASSES, Chunk, Reset, Settled
from flue_workers.client.errors import ApiError
from flue_workers.client.models import Settlement
from flue_workers.client.transport import Transport

BEGINNING = "-1"


async def follow(transport: Transport, url: str, cursor: str, deadline: float) -> AsyncGenerator[Chunk, None]:
    """A cursor is an offset. One that points inside a page adds `/batch/index`, the last chunk seen."""
    offset, *position = cursor.split("/")
    seen = tuple(map(int, position))
    incarnation = None
    while True:
        query = {"view": "updates", "offset": offset, "live": "long-poll"}
        try:
            response = await transport.request("GET", url, query=query, deadline=deadline)
        except ApiError as error:
            if error.type != "stream_offset_gone" or offset == BEGINNING:
                raise
            offset, seen, incarnation = BEGINNING, (), None
            continue
        checkpoint, *page = response.json()
        if incarnation not in (None, checkpoint["incarnation"]):  # The stream was rebuilt under us.
            offset, seen, incarnation = BEGINNING, (), None
            continue
        incarnation = checkpoint["incarnation"]
        for fields in page:
            batch, index = fields["position"]["batch"], fields["position"]["index"]
            if (batch, index) > seen:
                seen = (batch, index)
                kind = CLASSES.get(fields["type"], Chunk)
                yield kind.model_validate({**fields, "cursor": f"{offset}/{batch}/{index}"})
        offset = response.headers["Stream-Next-Offset"]


def settlement_in(chunk: Chunk, submission_id: str) -> Settlement | None:
    if isinstance(chunk, Settled) and chunk.submission_id == submission_id:
        return chunk
    return chunk.snapshot.settlement(submission_id) if isinstance(chunk, Reset) else None
