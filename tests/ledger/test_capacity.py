"""A worker is given what it can start, and tenants share whichever of slots and starts is scarce."""

from collections import Counter

from flue_workers.address import Address
from flue_workers.engine.dispatch.fairness import allot
from flue_workers.ledger import effects
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.rows import WorkerRow
from flue_workers.ledger.submissions import claims
from flue_workers.ledger.submissions.capacity import STARTS_PER_PROCESS
from flue_workers.ledger.submissions.claims import Backlog, Load
from tests.ledger.conftest import HERE
from tests.ledger.test_transitions import finish, start

BOTH = ["v", "w"]


def share_out(tx):
    pool = workers.all_workers(tx)
    allotted = allot(claims.backlogs(tx), claims.loads(tx), pool, agent_caps={}, tenant_cap=None, most=200)
    return claims.claim_oldest(tx, allotted)


def sent(ledger):
    return [each for each in ledger.effects if isinstance(each, effects.AttemptDue)]


async def admit_many(ledger, count, candidates, tenant="busy"):
    for number in range(count):
        await ledger.admit(address=Address.root(tenant, "a", str(number)), candidates=candidates)


async def add_both_workers(ledger):
    for name in BOTH:
        await ledger(workers.heartbeat, name, name=name, slots=1000, agents=["a"], draining=False, lease=600)


async def test_a_burst_waits_in_the_ledger_where_another_tenant_passes_it(ledger):
    await ledger.add_worker(slots=1000)
    await admit_many(ledger, STARTS_PER_PROCESS + 5, ["w"])
    assert await ledger(share_out) == 0
    assert len(sent(ledger)) == STARTS_PER_PROCESS

    await ledger.admit(candidates=["w"])
    assert await ledger(share_out) == 1
    assert sent(ledger)[-1].path == HERE.path

    claimed = sent(ledger)
    ledger.effects.clear()
    for due in claimed[:3]:
        await start(ledger, due.claim, "run-1")
    assert effects.DriveDue() in ledger.effects
    assert await ledger(share_out) == 2


def shares(loads, **slots):
    """Each worker has the given slots, and the agents of its loads, or else the agent `a`."""
    agents = {name: {each.agent for each in loads if each.worker_id == name} or "a" for name in slots}
    pool = [WorkerRow(name, name, slots[name], 1, frozenset(agents[name]), False, 0, True) for name in slots]
    backlogs = [Backlog(each.tenant, each.agent, "message", 100, 0, 0) for each in loads]
    allotted = allot(backlogs, loads, pool, agent_caps={}, tenant_cap=None, most=200)
    return Counter({backlog.tenant: len(given) for backlog, given in allotted.items()})


def test_long_replies_count_against_a_tenant_only_when_slots_are_short():
    loads = [Load("w", "slow", "a", "message", 500, 0), Load("w", "burst", "a", "message", 100, 0)]
    assert shares(loads, w=1000) == {"slow": 16, "burst": 16}
    assert shares(loads, w=610) == {"burst": 10}


def test_one_full_worker_does_not_make_slots_short_for_the_rest():
    loads = [Load("w", "slow", "a", "message", 500, 0), Load("w", "burst", "a", "message", 100, 0)]
    assert shares(loads, w=600, added=1000) == {"slow": 16, "burst": 16}
    loads += [Load("gpu", "hog", "g", "message", 5, 0), Load("gpu", "modest", "g", "message", 1, 0)]
    assert shares(loads, w=1000, gpu=8) == {"slow": 16, "burst": 16, "modest": 2}


async def test_a_conversation_stays_with_its_worker_until_that_is_much_busier(ledger):
    async def turn(candidates, number):
        await ledger.admit(candidates=candidates)
        await ledger(share_out)
        due = next(each for each in reversed(sent(ledger)) if each.path == HERE.path)
        await start(ledger, due.claim, "run")
        await finish(ledger, due.claim, number)
        return due.worker_id

    await add_both_workers(ledger)
    assert await turn(["w"], 1) == "w"
    await admit_many(ledger, 3, ["w"])
    assert await turn(BOTH, 2) == "w"
    await admit_many(ledger, 9, ["w"], "busier")
    assert await turn(BOTH, 3) == "v"


async def test_the_drive_pairs_a_conversation_with_its_last_worker(ledger):
    await add_both_workers(ledger)
    await ledger.admit(candidates=["w"])
    await start(ledger, claim := sent(ledger)[0].claim, "run")
    await finish(ledger, claim)
    await ledger.admit()
    await admit_many(ledger, 1, [])
    await ledger(share_out)
    assert [each.worker_id for each in sent(ledger) if each.path == HERE.path] == ["w", "w"]
