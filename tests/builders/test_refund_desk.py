"""examples/refund_desk.py."""

from examples import refund_desk
from flue_workers.testing import Approve, Call, Wait, crash_test, script, side_effect
from tests.builders.helpers import answer, asked, example_env, outcome, tool
from tests.support import PostgresServer, query, until


def test_the_refund_is_paid_once_although_everything_restarts_while_it_waits(
    make_cluster, model, redis_server
):
    with PostgresServer() as postgres:
        url = postgres.create_database()
        cluster = make_cluster("examples/refund_desk.py", database_url=url, env=example_env(model)).start()
        chat, payments = cluster.conversation("refunds"), cluster.directory / "payments.db"
        chat.ask(tool("look_up", order="A-100"))
        assert chat.tools()[0]["output"] == {"item": "kettle", "cents": 4900, "refund": None}
        receipt = chat.send(tool("refund", order="A-100", cents=4900))
        (request,) = asked(chat)

        for part in (*cluster.processes, redis_server, postgres):
            part.kill()
        postgres.start()
        redis_server.start()
        chat = chat.via(cluster.start().apis[-1])

        assert (asked(chat), payments.exists()) == ([request], False)
        assert [answer(chat, request).status_code for _ in range(2)] == [200, 200]
        assert outcome(chat, receipt) == "completed"
        again = chat.send(tool("refund", order="A-100", cents=4900))
        answer(chat, *asked(chat))
        assert (outcome(chat, again), chat.tools()[0]["output"]) == (
            "completed",
            "A-100 has already been refunded.",
        )
        assert len(query(f"sqlite:///{payments}", "SELECT * FROM payments")) == 1

        query(url, "UPDATE flue_schedules SET next_at = next_at - 3 * 86400, due_at = due_at - 3 * 86400")
        until(lambda: "(Reminder)" in str(chat.history()["messages"]), "the follow-up")
        cluster.close()


def test_it_pays_once_and_follows_up_once_wherever_it_crashes(monkeypatch, tmp_path):
    monkeypatch.setenv("PAYMENTS", str(tmp_path / "payments.db"))
    monkeypatch.setattr(refund_desk, "pay", side_effect(refund_desk.pay, key="idempotency_key"))

    def check(run):
        assert (len(run.effects), len(run.settlements), run.text) == (1, 2, "Has it arrived?")
        assert run.state["refunds"]["A-100"]["cents"] == 4900

    crash_test(
        refund_desk.app,
        "refunds",
        ["My kettle is broken.", Approve("refund"), Wait(refund_desk.FOLLOW_UP_AFTER)],
        model=script(Call("refund", order="A-100", cents=4900), "Refunded.", "Has it arrived?"),
        check=check,
    )
