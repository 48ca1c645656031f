"""A cluster that runs `tests.faults.app`, and what every fault test asks of it afterwards."""

import json
from urllib.parse import unquote

import psutil

from tests.support import Cluster, is_running, query, until, words


class Site(Cluster):
    def __init__(self, redis, **options):
        super().__init__("tests.faults.app:app", redis_url=redis.url, **options)
        self.redis = redis
        (self.directory / "effects").touch()

    def chat(self, agent="sturdy", **options):
        return self.conversation(agent, **options)

    def effects(self, chat, event):
        lines = (self.directory / "effects").read_text().split("\n")[:-1]
        wanted = {"name": _name(chat), "event": event}.items()
        return [effect for effect in map(json.loads, lines) if effect.items() >= wanted]

    def wait_for(self, chat, event, count=1):
        """Return the latest such effect, once there are that many."""
        until(lambda: len(self.effects(chat, event)) >= count, f"{count} of {event}")
        return self.effects(chat, event)[-1]

    def open(self, chat, gate):
        (self.directory / f"open-{_name(chat)}-{gate}").touch()

    def crash_at(self, point):
        (self.directory / "crash-at").write_text(point)

    def pool_process(self):
        """The pid of the process that takes the next attempt, where there is only one."""
        chat = self.chat()
        chat.ask(call("charge"))
        return self.wait_for(chat, "charge")["pid"]

    def kill_pool_process(self, pid):
        assert any(pid in worker.children() for worker in self.workers)
        psutil.Process(pid).kill()

    def sql(self, statement):
        return query(self.database_url, statement)

    def assert_sound(self, *chats):
        """Each conversation takes another message, all settled once and in order, and nothing is left."""
        for chat in chats:
            assert chat.ask("tokens=2") == words(2)
            self.assert_settled_once(chat)
        self.assert_nothing_left()

    def assert_settled_once(self, chat):
        admitted = self.sql(
            "SELECT s.id FROM flue_submissions s JOIN flue_instances i ON i.uid = s.instance_uid "
            f"WHERE i.path LIKE '%/{_name(chat)}' ORDER BY s.seq"
        )
        settled = [chunk for chunk in chat.updates() if chunk["type"] == "submission-settled"]
        assert [(chunk["submissionId"],) for chunk in settled] == admitted
        for message in chat.history()["messages"]:
            assert not {part.get("state") for part in message["parts"]} & {"streaming", "input-available"}

    def assert_nothing_left(self):
        assert not self.sql("SELECT id FROM flue_submissions WHERE status <> 'settled'")
        assert not self.sql("SELECT submission_id FROM flue_attempts WHERE ended_at IS NULL")
        until(lambda: not self.redis.keys("flue:claim:*"), "the locks to go")
        workers = self.sql("SELECT id FROM flue_workers")
        # A dead worker's queue is dropped after half a minute of silence, which need not be sat out.
        if self.database_url.startswith("postgresql"):
            self.sql("UPDATE flue_workers SET alive_until = alive_until - 30 WHERE alive_until < flue_now()")
        for (worker,) in workers:
            until(lambda w=worker: not self.redis.keys(f"*worker.{w}"), "the task messages to go")


def call(tool, **arguments):
    """The words that make the scripted model call that tool."""
    return f"tool={tool}:{json.dumps(arguments, separators=(',', ':'))}"


def reasons(chat, receipt):
    """How each of the submission's attempts ended."""
    return [attempt.get("reason") for attempt in chat.submission(receipt)["attempts"]]


def ending(chat, receipt):
    """`completed`, or the type of the error with which the submission settles."""
    settlement = chat.wait(receipt)
    return settlement["error"]["type"] if settlement.get("error") else settlement["outcome"]


def streamed_text(chat):
    return "".join(chunk["delta"] for chunk in chat.updates() if chunk["type"] == "message-delta")


def tool_results(model, tag):
    """What the model was last told of its tool calls."""
    return [message["content"] for message in model.calls(tag)["last_messages"] if message["role"] == "tool"]


def expect_exit(pid):
    until(lambda: not is_running(pid), f"process {pid} to end")


def expect_hang_up(model, tag):
    until(lambda: not model.calls(tag)["open"], "the model request to close")


def _name(chat):
    return unquote(chat.url.rpartition("/")[2])
