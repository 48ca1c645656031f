"""One launched process, which leads its own process group and writes to its own log."""

import os
import signal
from contextlib import suppress

import psutil

from tests.support.launcher import launcher
from tests.support.waiting import PATIENCE, until


class Process:
    url = None  # Set for processes that serve HTTP, as is `port`.
    port = None

    def __init__(self, args, *, env, cwd, log_path, stdin=os.devnull, program=None):
        self.args = [str(arg) for arg in args]
        self.log_path = log_path
        self._exit_code = None
        self._swept = False
        log_path.touch()
        self.pid = launcher().spawn(self.args, env=env, cwd=cwd, log=log_path, stdin=stdin, program=program)

    def __repr__(self):
        return f"<process {self.pid}: {' '.join(self.args)}>"

    @property
    def exit_code(self):
        """None while it runs; the negated signal number if a signal ended it."""
        if self._exit_code is None:
            self._exit_code = launcher().poll(self.pid)
        return self._exit_code

    @property
    def running(self):
        return self.exit_code is None

    def log(self):
        """Standard output and standard error so far."""
        return self.log_path.read_text(errors="replace")

    def wait(self, timeout=PATIENCE):
        until(lambda: not self.running, f"{self} to exit", timeout=timeout)
        return self.exit_code

    def wait_until(self, predicate, what=None):
        """Like `until`, but fails at once if the process exits first."""

        def check():
            running, result = self.running, predicate()
            assert result or running, f"{self} exited with {self.exit_code}:\n{self.log()}"
            return result

        return until(check, what or predicate)

    def wait_for_log(self, text):
        self.wait_until(lambda: text in self.log(), f"{text!r} in the log of {self}")

    def children(self):
        """The pids of its live descendants."""
        return descendants(self.pid)

    def group(self):
        """The pids of every live process in its group, including those it orphaned."""
        return [pid for pid in psutil.pids() if _group_of(pid) == self.pid and is_running(pid)]

    def signal(self, number, *, group=False):
        if group and not self._swept:
            send_signal(-self.pid, number)
        elif self.running:
            send_signal(self.pid, number)

    def kill(self, *, group=True):
        """SIGKILL it with its whole group, or with `group=False` alone, and wait."""
        self.signal(signal.SIGKILL, group=group)
        self.wait()
        if group and not self._swept:
            until(lambda: not self.group(), f"the group of {self} to die")
            self._swept = True  # From here on, the id may be somebody else's.

    def terminate(self, *, wait=True):
        """SIGTERM it alone, as a deploy does. Return its exit code unless `wait` is false."""
        self.signal(signal.SIGTERM)
        return self.wait() if wait else None

    def freeze(self):
        self.signal(signal.SIGSTOP, group=True)

    def thaw(self):
        self.signal(signal.SIGCONT, group=True)


def is_running(pid):
    """False for zombies too, which a container's first process may never reap."""
    try:
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.NoSuchProcess:
        return False


def descendants(pid):
    try:
        return [child.pid for child in psutil.Process(pid).children(recursive=True) if is_running(child.pid)]
    except psutil.NoSuchProcess:
        return []


def send_signal(pid, number):
    with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a zombie's group.
        os.kill(pid, number)


def _group_of(pid):
    with suppress(OSError):
        return os.getpgid(pid)
