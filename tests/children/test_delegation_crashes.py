"""A three-level delegation outlives its workers."""

from tests.children.family import APP, children, delegate, outcomes
from tests.support import query, words


def test_killing_every_worker_at_each_level_makes_no_child_twice(make_cluster, database_url, model, tag):
    cluster = make_cluster(APP, database_url=database_url, env={"FLUE_LEASE": 2}).start()
    boss = cluster.conversation("boss")
    tags = [f"{tag}-{level}" for level in ("leaf", "middle", "top")]
    leaf, middle, top = (f"tokens=6 hold=3 tag={each}" for each in tags)
    receipt = boss.send(f"{top} " + delegate(f"{middle} " + delegate(leaf)))

    for each in tags:
        model.wait_until_held(each)
        cluster.workers[-1].kill()
        model.release(each)
        cluster.worker(wait=False)

    assert boss.wait(receipt)["outcome"] == "completed"
    (child,) = children(boss)
    (grandchild,) = children(child)
    for instance in (boss, child, grandchild):
        assert (outcomes(instance), instance.text()) == (["completed"], words(6))
    assert [part["output"] for each in (boss, child) for part in each.tools()] == [words(6)] * 2
    assert query(database_url, "SELECT count(*) FROM flue_instances") == [(3,)]
