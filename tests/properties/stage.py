"""Plays a scenario on the real engine, and keeps the ledger as each commit left it."""

import json
import sqlite3
from contextlib import closing

from flue_workers.address import Address
from flue_workers.conversation import paging
from flue_workers.conversation.batch import BEGINNING
from flue_workers.conversation.inputs import Message
from flue_workers.engine.attempt.attempt import attempt
from flue_workers.engine.attempt.history_cache import HistoryCache
from flue_workers.engine.readers import Readers
from flue_workers.ids import new_id
from flue_workers.ledger import stream
from flue_workers.ledger.instances import instances
from flue_workers.ledger.submissions import admission, recovery, settling
from flue_workers.ledger.waits.answers import answer_request
from tests.properties.bench import Bench
from tests.properties.scenarios import Witness, make_app

ADDRESS = Address.root("tenant", "actor", "one")


class Stage(Bench):
    def __init__(self, folder, redis_server):
        self.witness = Witness()
        self._folder, self._path = folder, folder / "first.db"
        self._images = None
        super().__init__(make_app(self.witness), f"sqlite:///{self._path}", redis_server.url)
        self.runtime.settings.stream_window = 0.001
        self.beat("worker", slots=10)
        self._blank = self._image()

    def use_sqlite(self, path):
        super().use_sqlite(path)
        ledger, write = self.runtime.ledger, self.runtime.ledger.write

        def keeping_an_image(verb):
            return write(lambda tx: self._keep_image() or verb(tx))

        ledger.write = ledger.write_statement = keeping_an_image

    def play(self, scenario):
        """Returns an image of the ledger for each prefix of its streams, the whole last."""
        self.restore(self._blank)
        for number, prompt in enumerate(scenario):
            self.send(prompt, number)
        self._images = {}
        try:
            self.settle_everything()
            self._keep_image()
            return list(self._images.values())
        finally:
            self._images = None

    def restore(self, image):
        """Be a new worker that finds this ledger, and has been told that its predecessor died."""
        self.run(self.runtime.ledger.close())
        self._path.unlink()
        self._path = self._folder / f"{new_id('ledger')}.db"
        self._path.write_bytes(image)
        self.use_sqlite(self._path)
        self.run(self.runtime.redis.ask("FLUSHALL"))
        self.runtime.history_cache, self.runtime.readers = HistoryCache(), Readers(self.runtime)
        self.messages.clear()
        self.witness.requests.clear()
        self.witness.runs.clear()
        for claim in self.write(recovery.held_by, "worker"):
            self.write(recovery.release, claim, "worker_lost")

    def send(self, prompt, number):
        agent, message = self.runtime.app.agents["actor"], Message(prompt.body(number))
        sending = admission.AdmitRequest(agent=agent, message=message, when_busy=prompt.when_busy)
        self.write(admission.admit, ADDRESS, [True], sending, self.runtime.settings)

    def abort(self):
        self.write(settling.abort_at, ADDRESS)

    def settle_everything(self):
        for _ in range(50):
            self.drive()
            while self.messages:
                self.run(attempt(self.runtime, self.messages.pop(0).claim))
            rows = self.dump()
            if all(row["status"] == "settled" for row in rows["submissions"]):
                return
            for wait in rows["waits"]:
                if wait["answer"] is None and wait["child_id"] is None:
                    # The first call of a batch is approved, and any other denied.
                    answer = {"approved": json.loads(wait["call"])["id"].endswith("c0")}
                    self.write(answer_request, self.write(instances.find, ADDRESS), wait["id"], answer)
        raise AssertionError(f"It never settles: {rows['submissions']}")

    def snapshot(self):
        head = self.write(stream.heads_at, [ADDRESS.key])[0]
        fold = self.run(self.runtime.readers.fold(head))
        return json.loads(json.dumps(paging.snapshot(head.uid, fold.head, fold.transcript)))

    def updates(self, after=BEGINNING):
        head, chunks = self.write(stream.heads_at, [ADDRESS.key])[0], []
        while after < head.number:
            page, after, _ = self.run(self.runtime.readers.page(head, after))
            chunks += page
        return chunks

    def _keep_image(self):
        """Runs as each transaction begins, so that it misses no commit."""
        if self._images is not None:
            with closing(sqlite3.connect(self._path)) as connection:
                (batches,) = connection.execute("SELECT count(*) FROM flue_batches").fetchone()
                self._images[batches] = connection.serialize()

    def _image(self):
        with closing(sqlite3.connect(self._path)) as connection:
            return connection.serialize()
