"""A GitHub bot that answers comments starting with /ask, with one conversation for each issue.

    flue-workers dev examples/github_bot.py            # the agent
    uvicorn examples.github_bot:web --port 8080        # the part that GitHub calls

Point a JSON webhook for issue comments at /github, and FLUE_WEBHOOK_URLS at /flue. The token needs
write access to issues. `web` keeps no state: a message is stored before GitHub gets its 200, and the
settlement's webhook is retried until the reply is posted.
"""

import hashlib
import hmac
import json
import os
from functools import cache
from urllib.parse import unquote

import httpx2
from fastapi import FastAPI, HTTPException, Request
from pydantic import Field
from pydantic_ai import Agent
from pydantic_settings import BaseSettings
from standardwebhooks import Webhook, WebhookVerificationError

from flue_workers import App
from flue_workers.client import AsyncClient

COMMAND = "/ask "
# Anybody can comment on a public repository, and each answer costs money.
TRUSTED = ("OWNER", "MEMBER", "COLLABORATOR")

app = App()
assistant = Agent(
    os.environ.get("MODEL") or "openai:gpt-6.1-sol",
    instructions="Answer in Markdown.",
    defer_model_check=True,
)
app.agent("github", assistant, when_busy="queue")


class Config(BaseSettings):
    github_webhook_secret: str = Field(min_length=1)
    github_token: str
    github_api_url: str = "https://api.github.com"
    flue_url: str = "http://127.0.0.1:8000"
    flue_token: str | None = None
    flue_webhook_secret: str


@cache
def config() -> Config:
    return Config()


@cache
def flue() -> AsyncClient:
    # GitHub waits ten seconds for its answer.
    return AsyncClient(config().flue_url, token=config().flue_token, retry_for=8)


web = FastAPI(openapi_url=None)


def is_from_github(body: bytes, signature: str) -> bool:
    expected = "sha256=" + hmac.new(config().github_webhook_secret.encode(), body, hashlib.sha256).hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode())


@web.post("/github")
async def on_github_event(request: Request) -> None:
    body = await request.body()
    if not is_from_github(body, request.headers.get("x-hub-signature-256", "")):
        raise HTTPException(401, "The signature is wrong.")
    event = json.loads(body)
    if (request.headers.get("x-github-event"), event.get("action")) != ("issue_comment", "created"):
        return
    comment = event["comment"]
    if comment["body"].startswith(COMMAND) and comment["author_association"] in TRUSTED:
        issue = flue().conversation(
            "github", f"{event['repository']['full_name']}#{event['issue']['number']}"
        )
        # Unlike the X-GitHub-Delivery header, the comment's id is signed.
        await issue.send(comment["body"].removeprefix(COMMAND), idempotency_key=str(comment["id"]))


@web.post("/flue")
async def on_settlement(request: Request) -> None:
    try:
        event = Webhook(config().flue_webhook_secret).verify(await request.body(), dict(request.headers))
    except WebhookVerificationError:
        raise HTTPException(401, "The signature is wrong or too old.") from None
    if (event["type"], event["data"]["agent"]) != ("submission.settled", "github"):
        return
    path, submission = event["data"]["path"], event["data"]["submissionId"]
    repository, _, number = unquote(path.rpartition("/")[2]).partition("#")
    comments = f"{config().github_api_url}/repos/{repository}/issues/{number}/comments"
    # A webhook may come twice, so each reply starts with this. It also keeps a reply from being a command.
    marker = f"<!-- {submission} -->"
    headers = {"Authorization": f"Bearer {config().github_token}", "Accept": "application/vnd.github+json"}
    async with httpx2.AsyncClient(headers=headers) as github:
        if await has_comment(github, comments, marker):
            return
        reply = await flue().at(path).wait(submission)
        text = reply.text if reply.settlement.outcome == "completed" else ""
        posted = await github.post(comments, json={"body": f"{marker}\n{text or 'I could not answer that.'}"})
        posted.raise_for_status()


async def has_comment(github: httpx2.AsyncClient, comments: str, marker: str) -> bool:
    url: str | None = f"{comments}?per_page=100"
    while url:
        page = (await github.get(url)).raise_for_status()
        if any(comment["body"].startswith(marker) for comment in page.json()):
            return True
        url = page.links.get("next", {}).get("url")
    return False
