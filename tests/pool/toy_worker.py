"""A real `celery worker` on the toy app, as a test sees it."""

import json

from tests.pool.celery_process import CeleryProcess
from tests.pool.toy_app import build
from tests.support import is_running, until

SHARED_KEYS = {
    "toy:_kombu.binding_deadlines"
}  # One entry for each exchange, however many workers come and go.


class ToyWorker(CeleryProcess):
    def __init__(self, directory, redis_url, *, processes=1, env=None, **config):
        self.directory = directory
        self.celery = build(redis_url)
        (directory / "journal").touch()
        super().__init__(
            ["worker", "-c", str(processes), "-l", "INFO"], directory, redis_url, config, env or {}
        )

    def send(self, job, how="return", *, task="act", isolate=False, tenant="a", **options):
        kwargs = {"job": job, "how": how, "isolate": isolate, "tenant": tenant}
        self.celery.send_task(task, kwargs=kwargs, task_id=job, **options)

    def begin(self, job, how="wait", **options):
        """Send a job, and return the pid in which it starts."""
        self.send(job, how, **options)
        return self.expect("start", job=job)["pid"]

    def complete(self, job, **options):
        self.send(job, **options)
        return self.expect("end", job=job)["pid"]

    def release(self, job):
        (self.directory / f"release-{job}").touch()

    def notes(self, event, **fields):
        wanted = {"event": event, **fields}.items()
        lines = (self.directory / "journal").read_text().split("\n")[:-1]
        return [note for note in map(json.loads, lines) if note.items() >= wanted]

    def expect(self, event, **fields):
        return self.wait_until(lambda: self.notes(event, **fields), f"{event} {fields}")[0]

    def failure(self, job):
        return self.expect("failure", job=job)["failure"]

    def inspect(self, command):
        replies = until(lambda: getattr(self.celery.control.inspect(timeout=5, limit=1), command)())
        return next(iter(replies.values()))


def expect_exit(pid):
    until(lambda: not is_running(pid), f"process {pid} to exit")
