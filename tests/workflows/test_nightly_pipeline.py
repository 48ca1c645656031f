"""The pipeline example, with 300 documents, three killed workers and a deploy."""

import json
import shutil

from tests.support import ROOT, query, until
from tests.support.replies import HOLD, Raw, chat_stream
from tests.support.script import words

EXAMPLE = ROOT / "examples/nightly_pipeline.py"
DOCUMENTS = range(300)
INVOICES = DOCUMENTS[::3]
#: Twenty documents, which is the whole of a map's concurrency, whose first request gets no answer.
HELD_IN_CLASSIFIER, HELD_IN_EXTRACTOR = DOCUMENTS[100:120], INVOICES[50:70]
FIRST_LINE = '    documents = await me.step("fetch", read_inbox)\n'
ADDED_STEP = (
    """    await me.step("audit", lambda key: print("audited", file=open("audit.log", "a"), flush=True))\n"""
)


def output(**fields):
    call = {"name": "final_result", "arguments": json.dumps(fields)}
    delta = {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": call}]}
    return chat_stream(delta, finish="tool_calls")


def replies_for(number):
    """Each request that the document should cause has one reply here."""
    replies = [Raw([HOLD])] * (number in HELD_IN_CLASSIFIER)
    replies.append(output(kind="invoice" if number in INVOICES else "other"))
    if number in INVOICES:
        replies += [Raw([HOLD])] * (number in HELD_IN_EXTRACTOR)
        replies.append(output(supplier=f"Supplier {number}", cents=number))
    return replies


def test_the_pipeline_repeats_nothing_that_it_has_finished(make_cluster, postgres_url, model, tag, tmp_path):
    inbox, deployed = tmp_path / "inbox", tmp_path / "deployed.py"
    inbox.mkdir()
    for number in DOCUMENTS:
        (inbox / f"{number:03}.txt").write_text(f"tag={tag}-{number}")
        model.queue(f"{tag}-{number}", *replies_for(number))
    deployed.write_text(EXAMPLE.read_text().replace(FIRST_LINE, ADDED_STEP + FIRST_LINE))
    env = {
        "MODEL": "openai-chat:scripted",
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "x",
        "INBOX": inbox,
    }
    cluster = make_cluster(EXAMPLE, database_url=postgres_url, env=env).start()
    run = cluster.conversation("triage")
    receipt = run.request("POST", json={"input": {}}).json()

    def replace_the_worker(app):
        cluster.workers[-1].kill()
        cluster.worker(app=app, wait=False)

    def wait_until_stuck(held):
        for number in held:
            model.wait_until_held(f"{tag}-{number}")

    wait_until_stuck(HELD_IN_CLASSIFIER)
    shutil.rmtree(inbox)  # So that a second fetch would find nothing.
    replace_the_worker(EXAMPLE)

    until(lambda: run.parts("data-map-extractor"), timeout=120)
    until(
        lambda: all(
            model.calls(f"{tag}-{n}")["requests"] == len(replies_for(n)) - 1 for n in HELD_IN_EXTRACTOR
        )
    )
    replace_the_worker(deployed)

    until(lambda: "failed" in run.parts("data-map-extractor")[0]["data"], timeout=120)
    run.request("POST", "/events/review", json={"note": f"tokens=6 stall=3:1 tag={tag} "})
    until(lambda: run.child("writer", "summary").request("GET").status_code == 200)
    run.child("writer", "summary").wait_for_text("w2")
    replace_the_worker(deployed)

    assert run.wait(receipt)["outcome"] == "completed"
    summary = words(6)
    expected = {"documents": 300, "failed": [], "cents": sum(INVOICES), "summary": summary}
    assert run.parts("data-output")[0]["data"] == expected
    (report,) = run.parts("file")
    lines = run.request("GET", f"/attachments/{report['id']}").text.splitlines()
    assert (lines[0], lines[-1], len(lines)) == (summary, "- 297.txt: Supplier 297, 2.97", 102)
    requests = [model.calls(f"{tag}-{number}")["requests"] for number in DOCUMENTS]
    assert requests == [len(replies_for(number)) for number in DOCUMENTS]
    assert model.calls(tag)["words_sent"] == 6
    assert (cluster.directory / "audit.log").read_text() == "audited\n"
    assert query(postgres_url, "SELECT agent FROM flue_crons") == [("triage",)]
