"""A client for Flue's HTTP protocol. It imports none of the server.

    with Client("http://127.0.0.1:8000", token=token) as client:
        reply = client.conversation("support", "order-17").ask("Where is my parcel?")
        print(reply.text)

`AsyncClient` has the same methods as coroutines. Requests are retried over network errors, 429 and
5xx wherever a repeat is harmless, and a send is made harmless by an idempotency key.
"""

from flue_workers.client import chunks
from flue_workers.client.blocking import Conversation
from flue_workers.client.chunks import Chunk
from flue_workers.client.clients import AsyncClient, Client
from flue_workers.client.conversation import AsyncConversation
from flue_workers.client.errors import ApiError, ApprovalNeeded, ClientError, NotCompleted, Unreachable
from flue_workers.client.models import (
    AnsweredApproval,
    Approval,
    Attachment,
    BrowserToken,
    ConversationPage,
    ConversationSummary,
    Delay,
    Fork,
    Message,
    Page,
    Part,
    Receipt,
    Reply,
    Schedule,
    Settlement,
    Snapshot,
    Submission,
)

__all__ = [
    "AnsweredApproval",
    "ApiError",
    "Approval",
    "ApprovalNeeded",
    "AsyncClient",
    "AsyncConversation",
    "Attachment",
    "BrowserToken",
    "Chunk",
    "Client",
    "ClientError",
    "Conversation",
    "ConversationPage",
    "ConversationSummary",
    "Delay",
    "Fork",
    "Message",
    "NotCompleted",
    "Page",
    "Part",
    "Receipt",
    "Reply",
    "Schedule",
    "Settlement",
    "Snapshot",
    "Submission",
    "Unreachable",
    "chunks",
]
