"""What `dev` prints once it is ready."""

from urllib.parse import quote

from flue_workers.pool.app_summary import AppSummary
from flue_workers.settings import Settings

GREETING = """-H 'Content-Type: application/json' -d '{"body":"Hello"}'"""


def banner(app: AppSummary, settings: Settings, url: str, flower: str, *, debug: bool) -> str:
    data = "at FLUE_DATABASE_URL" if settings.database_url else settings.data_dir.resolve()
    mode = "stops at your breakpoints" if debug else "reloads when you save"
    lines = [
        "",
        f"Flue Workers is ready, and {mode}. Ctrl-C stops it.",
        f"  Console  {url}/console",
        f"  API      {url}",
        f"  Docs     {url}/docs",
        f"  OpenAI   {url}/v1",
        f"  MCP      {url}/mcp",
        f"  Flower   {flower}",
        f"  Data     {data}",
    ]
    if app.chat_agents:
        conversation = f"{url}/agents/{quote(app.chat_agents[0], safe='')}/demo"
        curl = 'curl -H "Authorization: Bearer $FLUE_TOKEN"' if settings.token else "curl"
        lines += [
            "",
            "Send a message, and wait for its reply:",
            f"  {curl} {conversation}/run {GREETING}",
            "Or talk in the terminal:",
            f"  flue-workers chat {conversation}",
        ]
    return "\n".join([*lines, ""])
