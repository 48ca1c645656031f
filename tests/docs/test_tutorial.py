"""Follows docs/tutorial.md with the page's own code and commands, in their order."""

import json
import os
import pty
import re
import sys
from pathlib import Path

from tests.support import ROOT, Cluster, free_port, until

BLOCK = re.compile(r"^```(\w+)[^\n]*\n(.*?)^```$", re.M | re.S)


class Reader:
    """Each method takes the page's next block, which must be of the kind that it expects."""

    def __init__(self, cluster):
        self.cluster, self.port = cluster, free_port()
        self.blocks = BLOCK.findall((ROOT / "docs/tutorial.md").read_text())[1:]  # After the install.
        self.shop = cluster.directory / "shop.py"
        self.dev = None

    def take(self, kind):
        found, text = self.blocks.pop(0)
        assert found == kind, text
        return text

    def start_dev(self, **options):
        _, *arguments = self.take("sh").split()
        self.dev = self.cluster.spawn(
            "-m", "flue_workers", *arguments, "--port", self.port, program=sys.executable, **options
        )
        self.dev.url = f"http://127.0.0.1:{self.port}"
        self.dev.wait_for_log("is ready, and")

    def run(self, **placeholders):
        command = self.take("sh").replace("localhost:8000", f"127.0.0.1:{self.port}").strip()
        for name, value in placeholders.items():
            command = command.replace(name, value)
        command = command.replace("curl ", "curl --silent --fail-with-body ")
        url = f" --url {self.dev.url}" * command.startswith("flue-workers")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = self.cluster.run("-c", command + url, program="sh", env={"PATH": path})
        assert done.exit_code == 0, done.log()
        return json.loads(done.log()) if command.startswith("curl") else done.log()

    def append(self):
        self.save(f"{self.shop.read_text()}\n\n{self.take('python')}")

    def edit(self, *, reloads=True):
        lines = self.take("diff").splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] == sign) for sign in "-+")
        assert old in self.shop.read_text()
        self.save(self.shop.read_text().replace(old, new), reloads=reloads)

    def save(self, source, *, reloads=True):
        before = self.dev.log().count("Reloaded after a change to shop.py")
        self.shop.write_text(source)
        if reloads:
            self.dev.wait_until(lambda: self.dev.log().count("Reloaded after a change to shop.py") > before)

    def chat(self, name):
        return self.cluster.conversation("clerk", name, api=self.dev)

    def wait_for_refund_request(self, name):
        until(lambda: self.chat(name).request("GET", "/approvals").json()["approvals"])


def test_the_tutorial():
    with Cluster(env={"FLUE_PROCESSES": None, "FLUE_LOG_FORMAT": "text"}) as cluster:
        page = Reader(cluster)
        page.shop.write_text(page.take("python"))
        page.start_dev()
        first = page.run()
        assert first["outcome"] == "completed"
        assert "Arrived damaged." in first["text"]

        page.append()
        second = page.run()
        assert second["status"] == "waiting"
        page.run(TOOL_CALL_ID=second["approvals"][0]["toolCallId"])
        assert page.chat("second").wait(second["submissionId"])["outcome"] == "completed"

        page.append()
        third = page.run()
        assert third["outcome"] == "failed"
        assert "page" not in json.dumps(third)
        for shown in (page.run(SUBMISSION_ID=third["submissionId"]), page.dev.log()):
            assert "KeyError: 'page'" in shown
            assert "in where_they_are" in shown
        page.edit()
        page.run(SUBMISSION_ID=third["submissionId"])
        page.wait_for_refund_request("third")

        page.edit()
        page.run()
        page.run(PROCESS_ID=until(lambda: re.search(r"Looking up in process (\d+)", page.dev.log()))[1])
        until(lambda: len(set(re.findall(r"Looking up in process (\d+)", page.dev.log()))) == 2)
        page.chat("fourth").abort()

        page.edit()
        assert page.dev.terminate() == 0
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "w") as typing, os.fdopen(terminal):
            page.start_dev(stdin=os.ttyname(terminal))
            page.run()
            page.dev.wait_for_log("(Pdb)")
            print("p order\ncontinue", file=typing, flush=True)
            page.dev.wait_for_log("'a'")
            page.wait_for_refund_request("fifth")
        page.edit(reloads=False)

        (cluster.directory / "test_shop.py").write_text(page.take("python"))
        assert "1 passed" in page.run()
        assert not page.blocks
