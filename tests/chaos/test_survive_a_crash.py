import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import ROOT, is_running, until


def working_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(folder)) and is_running(process.pid):
                found.append(process)
    return found


@pytest.mark.timeout(240)
def test_the_example_finishes_its_reply_on_another_worker_and_leaves_nothing():
    # Not pytest's own folder, whose path is too long for a Unix socket.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        command = [sys.executable, ROOT / "examples/survive_a_crash.py"]
        environment = os.environ | {"TMPDIR": str(folder)}
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

        assert run.returncode == 0, run.stdout + run.stderr
        (first, before), (second, after) = re.findall(r"^\[worker (\w).*?\] (.*)", run.stdout, re.MULTILINE)
        assert first != second and f"kill -9 worker {first}" in run.stdout
        assert before.endswith("count the ships. ") and after.startswith("When the storm")
        assert after.endswith("counted on from there. ")
        until(lambda: not working_in(folder), "its processes to be gone")
        assert not list(folder.iterdir())
