"""A Slack bot that answers mentions, with one conversation for each thread.

    flue-workers dev examples/slack_bot.py             # the agent
    uvicorn examples.slack_bot:web --port 8080         # the part that Slack calls

Point the Slack app's `app_mention` events at /slack, and FLUE_WEBHOOK_URLS at /flue. The app needs
the scopes app_mentions:read, chat:write and channels:history. `web` keeps no state: a message is
stored before Slack gets its 200, and the settlement's webhook is retried until the reply is posted.
"""

import hashlib
import hmac
import html
import json
import os
import time
from functools import cache
from typing import Any

import httpx2
from fastapi import FastAPI, HTTPException, Request
from pydantic import Field
from pydantic_ai import Agent
from pydantic_settings import BaseSettings
from standardwebhooks import Webhook, WebhookVerificationError

from flue_workers import App
from flue_workers.client import AsyncClient

MAX_AGE = 300

app = App()
assistant = Agent(
    os.environ.get("MODEL") or "openai:gpt-6.1-sol",
    instructions="Answer in a few lines.",
    defer_model_check=True,
)
app.agent("slack", assistant, when_busy="queue")


class Config(BaseSettings):
    slack_signing_secret: str = Field(min_length=1)
    slack_bot_token: str
    slack_api_url: str = "https://slack.com/api"
    flue_url: str = "http://127.0.0.1:8000"
    flue_token: str | None = None
    flue_webhook_secret: str


@cache
def config() -> Config:
    return Config()


@cache
def flue() -> AsyncClient:
    # Slack waits three seconds for its answer, and then sends the event again.
    return AsyncClient(config().flue_url, token=config().flue_token, retry_for=2)


web = FastAPI(openapi_url=None)


def is_from_slack(body: bytes, timestamp: str, signature: str, now: float) -> bool:
    signed = f"v0:{timestamp}:".encode() + body
    expected = "v0=" + hmac.new(config().slack_signing_secret.encode(), signed, hashlib.sha256).hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode()) and abs(now - int(timestamp)) <= MAX_AGE


@web.post("/slack")
async def on_slack_event(request: Request) -> dict[str, str]:
    body, headers = await request.body(), request.headers
    timestamp, signature = headers.get("x-slack-request-timestamp", ""), headers.get("x-slack-signature", "")
    if not is_from_slack(body, timestamp, signature, time.time()):
        raise HTTPException(401, "The signature is wrong or too old.")
    delivery = json.loads(body)
    if delivery["type"] == "url_verification":
        return {"challenge": delivery["challenge"]}
    event = delivery.get("event", {})
    if event.get("type") == "app_mention" and "bot_id" not in event:
        thread = flue().conversation("slack", f"{event['channel']}-{event.get('thread_ts', event['ts'])}")
        await thread.send(event["text"], idempotency_key=delivery["event_id"])
    return {}


@web.post("/flue")
async def on_settlement(request: Request) -> None:
    try:
        event = Webhook(config().flue_webhook_secret).verify(await request.body(), dict(request.headers))
    except WebhookVerificationError:
        raise HTTPException(401, "The signature is wrong or too old.") from None
    if (event["type"], event["data"]["agent"]) != ("submission.settled", "slack"):
        return
    path, submission = event["data"]["path"], event["data"]["submissionId"]
    channel, _, thread = path.rpartition("/")[2].partition("-")
    if await has_replied(channel, thread, submission):
        return
    reply = await flue().at(path).wait(submission)
    text = reply.text if reply.settlement.outcome == "completed" else ""
    await call_slack(
        "chat.postMessage",
        channel=channel,
        thread_ts=thread,
        # Escaped, so that the model cannot write <!channel>.
        text=html.escape(text or "I could not answer that.", quote=False),
        metadata=json.dumps({"event_type": "agent_reply", "event_payload": {"submission": submission}}),
    )


async def has_replied(channel: str, thread: str, submission: str) -> bool:
    """A webhook may come twice, so each reply carries its submission's id."""
    cursor = ""
    while True:
        page = await call_slack(
            "conversations.replies", channel=channel, ts=thread, include_all_metadata="true", cursor=cursor
        )
        payloads = [message.get("metadata", {}).get("event_payload") for message in page["messages"]]
        if {"submission": submission} in payloads:
            return True
        if not (cursor := page.get("response_metadata", {}).get("next_cursor", "")):
            return False


async def call_slack(method: str, **arguments: str) -> Any:
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {config().slack_bot_token}"}) as http:
        response = await http.post(f"{config().slack_api_url}/{method}", data=arguments)
    # Slack reports most failures with a 200.
    if not (answer := response.raise_for_status().json())["ok"]:
        raise RuntimeError(f"Slack refused {method}: {answer['error']}")
    return answer
