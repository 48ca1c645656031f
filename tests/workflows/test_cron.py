"""A workflow's declared cron."""

import pytest

from flue_workers import App
from flue_workers.engine.workflows.cron import Crons
from tests.properties.bench import Bench
from tests.support import query, until
from tests.workflows.runs import APP


def app_with(cron):
    app = App()

    @app.workflow("nightly", cron=cron)
    async def nightly(me):
        pass

    return app


def paths(bench):
    return sorted(row["path"].rpartition("/")[2] for row in bench.dump()["instances"])


def test_a_cron_fires_once_for_all_drives_and_follows_the_code(database_url, redis_url):
    def drive(*apps):
        for app in apps:
            bench.run(Crons(bench.runtime, app).fire_due())

    hourly, daily = app_with("@hourly"), app_with("@daily")
    with Bench(App(), database_url, redis_url) as bench:
        drive(hourly, hourly)
        assert paths(bench) == []
        bench.advance(5 * 3600)
        drive(hourly, hourly)
        assert paths(bench) == ["cron-19700112T140000Z"], "Missed ticks collapse into one run."
        drive(daily, hourly)
        bench.advance(3600)
        drive(daily)
        assert len(paths(bench)) == 1
        bench.advance(86_400)
        drive(daily, App())
        assert paths(bench)[1:] == ["cron-19700113T000000Z"], "The old release did not reset the new cron."


def test_a_worker_runs_it_with_no_instance_made_beforehand(make_cluster):
    cluster = make_cluster(APP, env={"CRON": "* * * * * *"}).start()
    until(lambda: query(cluster.database_url, "SELECT 1 FROM flue_submissions WHERE outcome = 'completed'"))


def test_a_workflow_that_could_not_run_is_refused_when_it_is_defined():
    async def needy(me, batch: int):
        pass

    with pytest.raises(TypeError, match="needs a default"):
        App().workflow("w", cron="@daily")(needy)
    with pytest.raises(TypeError, match="async def"):
        App().workflow("w")(lambda me: None)
    with pytest.raises(ValueError, match="not a cron expression"):
        App().workflow("w", cron="nightly")
