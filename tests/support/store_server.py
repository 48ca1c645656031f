"""What the PostgreSQL and Redis test servers share: a folder, a port and a life cycle."""

import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.ports import free_port
from tests.support.process import descendants, is_running, send_signal
from tests.support.waiting import PATIENCE, until


class StoreServer:
    """Keeps its port and folder over restarts. Subclasses supply `_command` and `_answers`."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = free_port()
        self.directory = Path(tempfile.mkdtemp(prefix="flue-store-"))
        self._process = None
        self._run_as = {}

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        with (self.directory / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command(), cwd=self.directory, stdout=log, stderr=log, **self._run_as
            )
        until(lambda: not self.running or self._answers(), f"{type(self).__name__} to start")
        assert self.running, (self.directory / "log").read_text()
        return self

    def stop(self):
        """Shut down cleanly."""
        if self.running:
            self.thaw()
            self._process.send_signal(self.stop_signal)
            self._process.wait(PATIENCE)

    def kill(self):
        """Crash: SIGKILL for the server and its children."""
        if self.running:
            self.freeze()  # So that it forks nothing while we list its children.
            pids = self._signal_all(signal.SIGKILL)
            self._process.wait()
            until(lambda: not any(map(is_running, pids)))

    def restart(self):
        self.stop()
        return self.start()

    def freeze(self):
        """Keep connections open but answer nothing."""
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def close(self):
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _signal_all(self, number):
        pids = [self._process.pid, *descendants(self._process.pid)]
        for pid in pids:
            send_signal(pid, number)
        return pids
