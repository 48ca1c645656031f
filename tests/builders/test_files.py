"""Files reach the model in a form that it takes, and files that are made come back as parts."""

import base64
import json

import pytest

from tests.builders.helpers import effects, replace_worker, shown_to, tool
from tests.builders.test_forks import fork
from tests.providers.stand_ins.responses import Responses, event
from tests.support import Raw, query, until

CSV = "name;city\r\nÉmile;Zürich\r\n"


def upload(data, media_type, filename):
    return {
        "type": "file",
        "data": base64.b64encode(data).decode(),
        "mimeType": media_type,
        "filename": filename,
    }


def bytes_of(chat, part):
    return chat.request("GET", f"/attachments/{part['id']}").content


def stream_size(cluster, receipt):
    sizes = "sum(coalesce(length(chunks), 0) + coalesce(length(notes), 0))"
    return query(
        cluster.database_url, f"SELECT {sizes} FROM flue_batches WHERE instance_uid = '{receipt['uid']}'"
    )[0][0]


@pytest.mark.parametrize(
    ("encoding", "media_type"),
    [
        ("utf-8", "text/csv"),
        ("utf-8-sig", "application/vnd.ms-excel"),
        ("utf-16", "text/csv"),
        ("cp1252", "text/csv; charset=windows-1252"),
    ],
)
def test_a_text_file_reaches_the_model_as_text_with_its_name(cluster, model, tag, encoding, media_type):
    chat = cluster.conversation("clerk")
    chat.ask(f"tag={tag}", attachments=[upload(CSV.encode(encoding), media_type, "people.csv")])
    _, file = shown_to(model, tag, "user")[0]
    assert 'name="people.csv"' in file["text"] and f">\n{CSV}\n</file>" in file["text"]


def test_a_long_text_file_is_cut_to_fit_the_model(cluster, model, tag):
    chat = cluster.conversation("clerk")
    chat.ask(f"tag={tag}", attachments=[upload(b"0123456789" * 100_000, "text/plain", "log.txt")])
    text = shown_to(model, tag, "user")[0][1]["text"]
    assert len(text) < 201_000 and "The rest is left out" in text


def test_the_model_is_sent_the_files_that_it_takes_and_told_of_the_others(cluster, model, tag):
    chat = cluster.conversation("clerk")
    kinds = {"a.pdf": "application/pdf", "b.mp4": "video/mp4", "c.zip": "application/zip"}
    chat.ask(f"tag={tag}", attachments=[upload(b"data", kind, name) for name, kind in kinds.items()])
    _, pdf, *others = shown_to(model, tag, "user")[0]
    assert pdf["type"] == "file"
    stored = chat.history()["messages"][0]["parts"][2:]
    for told, part in zip(others, stored, strict=True):
        assert (
            part["id"] in told["text"] and part["filename"] in told["text"] and "cannot read" in told["text"]
        )


@pytest.mark.parametrize("apart", [False, True], ids=["in the result", "as further content"])
def test_a_tools_file_is_stored_once_outside_the_stream(cluster, model, tag, apart):
    chat, size = cluster.conversation("clerk"), 5_000_000
    chat.wait(receipt := chat.send(f"{tool('chart', size=size, apart=apart)} tag={tag}"))
    (part,) = chat.parts("file")
    assert (part["mediaType"], part["size"], part["filename"]) == ("image/png", size, "chart.png")
    assert bytes_of(chat, part) == b"x" * size
    assert stream_size(cluster, receipt) < 50_000
    output = chat.tools()[0]["output"]
    assert output == "Drawn." if apart else output[1]["id"] == part["id"]

    # A fork is folded afresh from what is stored.
    copy, _ = fork(chat)
    copy.ask(f"tag={tag}")
    assert json.dumps(shown_to(model, tag)).count(base64.b64encode(b"x" * size).decode()) == 1
    assert bytes_of(copy, part) == b"x" * size


def test_a_tool_reads_a_file_and_attaches_one_once_though_it_is_rerun(cluster):
    chat = cluster.conversation("clerk")
    receipt = chat.send(tool("shout"), attachments=[upload(b"a,b", "text/csv", "in.csv")])
    until(lambda: chat.parts("file"), "the file")
    until(lambda: effects(cluster, chat), "the tool to hang")
    replace_worker(cluster)
    assert chat.wait(receipt)["outcome"] == "completed"
    (part,) = chat.parts("file")
    assert (part["filename"], part["mediaType"], bytes_of(chat, part)) == ("loud-in.csv", "text/csv", b"A,B")
    assert (chat.tools()[0]["output"], effects(cluster, chat)) == (part["id"], ["shout", "shout"])


def test_a_workflow_attaches_a_file_once_though_it_is_replayed(cluster):
    chat = cluster.conversation("reporter")
    assert chat.wait(chat.send())["outcome"] == "completed"
    assert [bytes_of(chat, part) for part in chat.parts("file")] == [b"# Report"]
    assert chat.parts("data-output")[0]["data"] == ["report.txt"]


def test_an_image_that_the_model_makes_is_a_file_part(cluster, model, tag):
    api, pixels = Responses(), b"pixels" * 20_000
    call = {"type": "image_generation_call", "id": "ig_1", "status": "completed", "output_format": "png"}
    done = call | {"result": base64.b64encode(pixels).decode()}
    steps = [
        *api.opening(),
        event("output_item.added", output_index=0, item=call),
        event("output_item.done", output_index=0, item=done),
        event("output_text.delta", item_id="msg_1", output_index=1, content_index=0, delta="Here."),
        *api.closing("stop"),
    ]
    model.queue(tag, Raw(steps))
    chat = cluster.conversation("painter")
    receipt = chat.send(f"tag={tag}")
    assert chat.wait(receipt)["outcome"] == "completed"
    (part,) = chat.parts("file")
    assert (part["mediaType"], bytes_of(chat, part), chat.text()) == ("image/png", pixels, "Here.")
    assert stream_size(cluster, receipt) < 50_000
