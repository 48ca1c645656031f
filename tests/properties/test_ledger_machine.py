import logging

import pytest
from hypothesis.stateful import run_state_machine_as_test

from tests.properties.bench import Bench
from tests.properties.effort import TIME_LIMIT, examples
from tests.properties.ledger_machine import LedgerMachine, app


@pytest.mark.timeout(TIME_LIMIT)
def test_the_guarantees_hold_in_any_order_of_events(database_url, redis_url, caplog):
    effort = examples(25 if database_url.startswith("sqlite") else 10, stateful_step_count=80)
    with Bench(app, database_url, redis_url) as bench:
        run_state_machine_as_test(lambda: LedgerMachine(bench), settings=effort)
    # The drive logs a step that raises, and carries on.
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
