"""What `dev` prints once it is ready."""

from urllib.parse import quote

from flue_workers import App
from flue_workers.settings import Settings

GREETING = """-H 'Content-Type: application/json' -d '{"kind":"user","body":"Hello"}'"""


def banner(app: App, settings: Settings, url: str, flower: str) -> str:
    data = "at FLUE_DATABASE_URL" if settings.database_url else settings.data_dir.resolve()
    lines = [
        "",
        "Flue Workers is ready. Ctrl-C stops it.",
        f"  Console  {url}/console",
        f"  API      {url}",
        f"  Docs     {url}/docs",
        f"  Flower   {flower}",
        f"  Data     {data}",
    ]
    talkers = [agent.name for agent in app.agents.values() if agent.model_loop and not agent.parents]
    if talkers:
        conversation = f"{url}/agents/{quote(talkers[0], safe='')}/demo"
        curl = 'curl -H "Authorization: Bearer $FLUE_TOKEN"' if settings.token else "curl"
        lines += [
            "",
            "Send a message, and read the conversation at the same URL:",
            f"  {curl} {conversation} {GREETING}",
            "Or talk in the terminal:",
            f"  flue-workers chat {conversation}",
        ]
    return "\n".join([*lines, ""])
