"""Runs the `celery` command on the toy app. It is forked with Celery loaded, which saves a second a test."""

import multiprocessing
import os

from tests.pool.toy_app import run_celery
from tests.support import Process

forkserver = multiprocessing.get_context("forkserver")
forkserver.set_forkserver_preload(["pytest", "kombu.transport.redis", __name__])


class CeleryProcess(Process):
    def __init__(self, args, directory, redis_url, config, env):
        self.args, self._swept = args, False
        self.log_path = directory / f"{args[0]}.log"
        self.log_path.touch()
        self._process = forkserver.Process(target=run_celery, args=(args, directory, redis_url, config, env))
        self._process.start()
        self.pid = self._process.pid
        self.wait_until(lambda: os.getpgid(self.pid) == self.pid)

    @property
    def exit_code(self):
        return self._process.exitcode
