"""A worker with an identity in the ledger, a queue of its own and an embedded beat."""

import logging
import socket
import threading
from collections.abc import Callable
from typing import Any

from celery.beat import Service as Beat
from celery.utils.nodenames import default_nodename

from flue_workers.coordination.tasks import DRIVE_QUEUE, worker_queue
from flue_workers.engine.dispatch.membership import Membership
from flue_workers.engine.runtime import Runtime
from flue_workers.ids import new_id
from flue_workers.pool.asyncio_pool.job import Lane
from flue_workers.pool.asyncio_pool.worker import AsyncioWorker
from flue_workers.pool.beat import DriveScheduler
from flue_workers.pool.broker import plain_queue
from flue_workers.pool.membership_thread import MembershipThread
from flue_workers.pool.service import Service

log = logging.getLogger(__name__)


class FlueWorker(AsyncioWorker):
    app: Any
    consumer: Any
    service: Service
    on_joined: Callable[[], None] | None = None
    _membership: MembershipThread | None = None
    _beat: Beat | None = None

    def __init__(self, hostname: str | None = None, **options: Any) -> None:
        self.worker_id = new_id("wrk")
        if hostname in (None, default_nodename("")):
            hostname = f"{self.worker_id}@{socket.gethostname()}"
        super().__init__(hostname=hostname, **options)

    def setup_queues(self, include: Any, exclude: Any = None) -> None:
        super().setup_queues(include, exclude)
        queues = self.app.amqp.queues
        named = list(queues.consume_from)
        self._agents = [name for name, queue in self.service.summary.queues.items() if queue in named]
        for name in (*named, DRIVE_QUEUE, worker_queue(self.worker_id)):
            queues.select_add(plain_queue(name))

    def on_consumer_ready(self, consumer: Any) -> None:
        # The ledger sends work to a worker as soon as it sees its heartbeat, so that waits for the children.
        self.pool.when_started(self._join_cluster)
        super().on_consumer_ready(consumer)

    def _join_cluster(self) -> None:
        try:
            self._membership = MembershipThread(
                self.pool, self.service.make_parent_runtime, self._make_membership
            )
        except Exception:
            log.exception("The worker cannot join the cluster, and is stopping")
            self.pool.shut_down(1)
            return
        self.pool.observer = self._membership
        self.pool.on_failing_lanes = self._take_only_what_can_run
        self._take_only_what_can_run()
        self._beat = Beat(self.app, scheduler_cls=DriveScheduler)
        threading.Thread(target=self._beat.start, name="beat", daemon=True).start()
        if self.on_joined:
            self.on_joined()

    def _take_only_what_can_run(self) -> None:
        failing = self.pool.failing_lanes
        if self._membership:
            self._membership.set_can_start(not failing)
        # All workers read this queue, so a drive that waited here would be lost to them all.
        if Lane.CONTROL in failing:
            self.consumer.cancel_task_queue(DRIVE_QUEUE)
        else:
            self.consumer.add_task_queue(DRIVE_QUEUE)

    def on_close(self) -> None:
        if self._beat:
            self._beat.stop()
        super().on_close()

    def on_stopped(self) -> None:
        if self._membership:
            self._membership.leave()
        super().on_stopped()

    def _make_membership(self, runtime: Runtime) -> Membership:
        return Membership(
            runtime,
            worker_id=self.worker_id,
            name=self.hostname,
            processes=self.pool.num_processes,
            agents=self._agents,
        )
