"""examples/copilot.py, from its customers' and its manager's side, with its worker killed twice."""

import base64
import json

from tests.builders.helpers import answer, asked, example_env, tool
from tests.support import ROOT, Conversation, query, words
from tests.users.issuer import Issuer
from tests.users.people import answered

SPENDING = "month,cents\r\nMay,100\r\n<June>,250\r\nMay,50\r\n".encode("utf-8-sig")


def test_a_customer_gets_a_chart_and_a_refund_that_only_a_manager_can_grant(make_cluster, model, tag):
    assert len((ROOT / "examples/copilot.py").read_text().splitlines()) < 150
    with Issuer() as issuer:
        env = example_env(model) | {"JWKS_URL": issuer.jwks_url, "JWT_ISSUER": issuer.url, "FLUE_LEASE": "1"}
        cluster = make_cluster("examples/copilot.py", env=env).start()
        roles = {"ada": "customer", "grace": "customer", "sam": "support", "meg": "manager"}
        ada, grace, support, manager = (
            Conversation.at(cluster.url, "copilot", "first", token=issuer.sign(name, role=role))
            for name, role in roles.items()
        )

        upload = {
            "type": "file",
            "filename": "may.csv",
            "data": f"data:text/csv;base64,{base64.b64encode(SPENDING).decode()}",
        }
        call = tool("chart", filename="may.csv", label_column="month", value_column="cents")
        charting = ada.send(
            f"{call} tokens=4 hold=2:2 tag={tag}", attachments=[upload], context={"order": "A-100"}
        )
        ada.wait_for_text("w1")
        cluster.workers[-1].kill()
        cluster.worker()
        assert (ada.wait(charting)["outcome"], ada.text()) == ("completed", words(4))
        after_the_crash = json.dumps(model.requests(tag)[-1])
        assert "looking at order A-100" in after_the_crash and "<June>,250" in after_the_crash
        assert ada.tools()[0]["output"] == {"May": 150, "<June>": 250}
        (file,) = ada.parts("file")
        chart = ada.request("GET", f"/attachments/{file['id']}")
        assert "&lt;June&gt;: 250" in chart.text
        assert chart.headers["content-disposition"] == "attachment; filename*=UTF-8''chart.svg"
        assert grace.request("GET", f"/attachments/{file['id']}").status_code == 403

        refunding = ada.send(tool("refund", order="A-100", cents=4900))
        (request,) = asked(ada)
        cluster.workers[-1].kill()
        assert [answer(who, request).status_code for who in (ada, grace, support)] == [403] * 3
        assert answer(manager, request, input={"order": "A-100", "cents": -1}).status_code == 400
        assert answer(manager, request, input={"order": "A-100", "cents": 500}).status_code == 200
        cluster.worker()
        assert ada.wait(refunding)["outcome"] == "completed"
        assert query(f"sqlite:///{cluster.directory}/payments.db", "SELECT * FROM refunds") == [
            ("A-100", 500)
        ]
        (shown,), (record,) = ada.tools(), answered(ada)
        assert (shown["input"]["cents"], shown["edited"]) == (500, True)
        assert (record["askedBy"], record["by"], record["input"]["cents"]) == ("ada", "meg", 500)

        # The page names Grace's order, but the tool goes by the login.
        ada.ask(tool("look_up", order="A-101"), context={"order": "A-101"})
        assert "toaster" not in json.dumps(ada.history())
