"""What is stored is what happened, and says to each reader only what they may know."""

import json
import logging

import pytest

from flue_workers.conversation import requests
from flue_workers.engine import causes
from tests.builders.helpers import answer, asked, effects, outcome, shown_to, tool
from tests.builders.test_files import stream_size
from tests.builders.test_forks import fork
from tests.support import Raw, chat_stream, query
from tests.support.replies import CUT


def notes_of(cluster, receipt):
    where = f"instance_uid = '{receipt['uid']}' AND notes IS NOT NULL"
    rows = query(cluster.database_url, f"SELECT notes FROM flue_batches WHERE {where} ORDER BY number")
    return [note for (notes,) in rows for note in json.loads(notes)]


def cause_of(cluster, receipt):
    statement = f"SELECT cause FROM flue_submissions WHERE id = '{receipt['submissionId']}'"
    return json.loads(query(cluster.database_url, statement)[0][0])


def test_a_history_processors_edit_in_place_is_stored(cluster, model, tag):
    chat, switch = cluster.conversation("redacting"), cluster.directory / "no-redaction"
    switch.touch()
    chat.ask("My card is 4111.")
    switch.unlink()
    chat.ask("Thanks.")
    switch.touch()
    # A fork is folded afresh from what is stored.
    fork(chat)[0].ask(f"tag={tag}")
    assert shown_to(model, tag)[0] == "My card is ****."


def test_a_history_processor_that_copies_every_message_stores_each_once(cluster):
    chat = cluster.conversation("copying")
    sizes = []
    for number in range(8):
        chat.wait(receipt := chat.send(f"Message {number}."))
        sizes.append(stream_size(cluster, receipt))
    assert sizes[-1] - sizes[-2] < 1.1 * (sizes[1] - sizes[0])


def test_a_tools_exception_is_for_the_operator_alone(cluster, model, tag):
    chat = cluster.conversation("clerk")
    chat.wait(receipt := chat.send(f"{tool('look_up')} tag={tag}"))
    assert "The tool failed (KeyError)." in shown_to(model, tag, "tool")[0]
    assert "ada@" not in json.dumps([model.requests(tag), chat.updates()])
    (cause,) = [note["cause"] for note in notes_of(cluster, receipt) if note["type"] == "result"]
    assert "ada@example.com" in cause["message"] and "api_key=[masked]" in cause["message"]
    assert "in look_up" in cause["traceback"] and cause["traceback"].count("File ") == 1


def test_an_error_in_the_agents_code_points_at_its_line(cluster):
    chat = cluster.conversation("broken")
    receipt = chat.send()
    assert outcome(chat, receipt) == "internal_error"
    cause = cause_of(cluster, receipt)
    assert (cause["type"], cause["message"]) == ("KeyError", "'missing'")
    assert 'return {}["missing"]' in cause["traceback"] and len(cause["traceback"].splitlines()) <= 5
    assert "missing" not in json.dumps(chat.updates())


def test_a_connection_error_in_the_agents_code_is_not_blamed_on_the_provider(cluster):
    chat = cluster.conversation("unreachable")
    assert outcome(chat, chat.send()) == "internal_error"
    assert chat.parts("data-delay") == []


def test_each_request_is_recorded_with_what_it_sent_and_why_it_failed(cluster, model, tag):
    bad_key = Raw.json({"error": {"message": "Incorrect API key provided: sk-proj-abcdefgh1234."}}, 401)
    model.queue(tag, Raw.json({"error": {"message": "Busy."}}, 503), chat_stream("Half", CUT), bad_key)
    chat = cluster.conversation("greeter")
    chat.wait(receipt := chat.send(f"tag={tag}", initialData={"name": "Ada"}))
    cause = cause_of(cluster, receipt)
    assert (cause["model"], cause["status"]) == ("scripted", 401)
    assert "Incorrect API key provided: [masked]" in cause["message"]

    notes = notes_of(cluster, receipt)
    records = [note for note in notes if note["type"].startswith("request")]
    assert [(each["type"], "cause" in each, "retryAt" in each) for each in records] == [
        ("request", True, True),
        ("request", False, False),
        ("request_failed", True, True),
        ("request", True, False),
    ]
    assert ["tools" in each for each in records] == [True, False, False, False]
    for number, body in enumerate(model.requests(tag)):
        sent = requests.sent(notes, number)
        said = [part["content"] for message in sent["messages"] for part in message["parts"]]
        assert sorted([sent["instructions"], *said]) == sorted(each["content"] for each in body["messages"])
        assert [each["name"] for each in sent["tools"]] == ["whoami"]
    assert requests.sent(notes, 3) is None


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer {}",
        "postgresql://app:{}@db/app",
        "https://example.com/v1?key={}",
        '{{"api_key": "{}"}}',
        "sk-ant-{}",
        "AIza{}",
    ],
)
def test_keys_are_masked(text):
    assert "0123" not in causes.masked(text.format("0123456789abcdefghijklmn"))


def test_the_value_of_a_secret_variable_is_masked_in_the_log_too(monkeypatch, caplog):
    monkeypatch.setenv("SHOP_TOKEN", secret := "of no known shape")
    error = ValueError(f"Refused {secret}.")
    causes.log_cause(logging.getLogger(__name__), logging.ERROR, "It failed.", causes.cause_of(error), error)
    assert "Refused [masked]." in caplog.text


def test_deps_that_are_a_generator_clean_up_after_each_run(cluster, model, tag):
    chat = cluster.conversation("connected")
    receipt = chat.send(tool("refund", amount=1))
    (request,) = asked(chat)
    assert effects(cluster, chat) == ["open", "commit"]
    answer(chat, request)
    chat.wait(receipt)
    # The generator swallows the error, and the reply still fails.
    assert outcome(chat, chat.send(f"fail=401 tag={tag}")) == "operation_failed"
    *earlier, last = effects(cluster, chat)[2:]
    assert earlier == ["open", "refund 1", "commit", "open"] and last.startswith("roll back Model")
