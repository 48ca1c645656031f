"""Starting a workflow's run and looking at it."""

import json

from tests.support import until

APP = "tests.workflows.flows:app"


class Run:
    def __init__(self, cluster, workflow, given=None):
        self.cluster, self.chat = cluster, cluster.conversation(workflow)
        self.name = self.chat.url.rpartition("/")[2]
        self.id = self.chat.send("" if given is None else json.dumps(given))["submissionId"]

    def report(self):
        return self.chat.submission(self.id)

    def parked(self, times=1):
        """Wait until it is waiting, with at least that many attempts behind it."""
        until(lambda: (now := self.report())["status"] == "waiting" and len(now["attempts"]) >= times)
        return self

    def event(self, name, body=None):
        response = self.chat.request("POST", f"/events/{name}", json=body)
        assert response.status_code == 202, response.text
        return response.json()["delivered"]

    def shown(self, name):
        """Every value that the data part has had."""
        return [
            each["data"]
            for each in self.chat.updates()
            if each["type"] == "data-part" and each["name"] == name
        ]

    def output(self):
        settlement = self.chat.wait(self.id)
        assert settlement["outcome"] == "completed", settlement
        return self.shown("output")[-1]

    def did(self):
        return did(self.cluster, self.name)


def did(cluster, name):
    log = cluster.directory / f"{name}.log"
    return log.read_text().splitlines() if log.exists() else []
