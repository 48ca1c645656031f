"""Requests generated from the server's own OpenAPI document, valid and not, never get a 5xx."""

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.production import deployment
from tests.production.deployment import ATTACHMENT, STOCK, Tenant, attachment_id, bearer
from tests.support import http

APP, TOKEN = deployment.APP, deployment.TOKEN
EXAMPLES = 12


@pytest.mark.timeout(400)
def test_no_generated_request_gets_a_server_error(module_cluster):
    tenant = Tenant(module_cluster)
    headers = bearer(TOKEN) | {"Flue-Tenant": tenant.name}
    document = http.get(f"{module_cluster.url}/openapi.json").json()
    operations = [each.ok() for each in schemathesis.openapi.from_dict(document).get_all_operations()]
    # A child's routes are the same functions.
    operations = [each for each in operations if "/sub/" not in each.path]
    chat = tenant.conversation()
    receipt = chat.send(STOCK, attachments=[ATTACHMENT])
    chat.wait(receipt)
    # Made-up ids would all end at a 404, so most requests are aimed at something that exists.
    real = {
        "agent": "shop",
        "name": chat.url.rpartition("/")[2],
        "uid": receipt["uid"],
        "submission_id": receipt["submissionId"],
        "attachment_id": attachment_id(chat),
    }
    served = set()

    def fuzz(operation):
        cases = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @seed(1)
        @settings(
            max_examples=EXAMPLES,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of(cases), st.sampled_from([tuple(real), tuple(real), ("agent",), ()]))
        def send(case, aimed):
            case.path_parameters.update({name: real[name] for name in aimed if name in case.path_parameters})
            if case.query.get("live") == "long-poll":
                case.query["live"] = "sse"  # The same query, answered at once.
            request = case.as_transport_kwargs(base_url=module_cluster.url, headers=headers)
            with session.request(**request, stream=True, timeout=60) as response:
                assert response.status_code < 500, case.as_curl_command()
                if response.ok:
                    served.add(operation.label)

        send()

    with requests.Session() as session:
        session.trust_env = False
        for operation in sorted(operations, key=lambda each: each.method.upper() == "DELETE"):
            fuzz(operation)
    assert len(served) > len(operations) / 2
    assert "Traceback" not in module_cluster.apis[0].log()
