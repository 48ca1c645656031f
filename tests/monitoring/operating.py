"""What the monitoring tests share."""

import secrets
from dataclasses import dataclass

from tests.support import Conversation, http, until

APP = "tests/monitoring/watched_app.py"
TOKEN = "operator-token-secret"
ADD = 'tool=add:{"a":1,"b":2}'
REFUND = 'tool=refund:{"amount":5}'


@dataclass
class Admin:
    """The operator's API, with one credential."""

    url: str
    token: str
    name: str = "default"

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return http.request(method, f"{self.url}/admin/{path}", headers=headers, **options)

    def get(self, path, **params):
        response = self.request("GET", path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path, status=200, **options):
        response = self.request("POST", path, **options)
        assert response.status_code == status, response.text
        return response.json()

    def chat(self, agent="clerk", name=None):
        return Conversation.at(self.url, agent, name or secrets.token_hex(6), token=self.token)

    def submission(self, receipt):
        return self.get(f"submissions/{receipt['submissionId']}")

    def held_up_by(self, reason, receipt):
        def found():
            holdup = self.submission(receipt).get("holdup", {})
            return holdup if holdup.get("reason") == reason else None

        return until(found, f"the reason to be {reason}")


def samples(url):
    """`/metrics`, as a mapping from each series to its value."""
    response = http.get(f"{url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    assert response.status_code == 200, response.text
    lines = (line.rpartition(" ") for line in response.text.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, _, value in lines}
