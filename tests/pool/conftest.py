import pytest

from tests.pool.toy_worker import ToyWorker


@pytest.fixture
def start_worker(tmp_path, redis_url):
    started = []

    def start(*, url=redis_url, processes=1, wait=True, **options):
        worker = ToyWorker(tmp_path, url, processes=processes, **options)
        started.append(worker)
        if wait:
            worker.expect("ready")
        return worker

    yield start
    for worker in started:
        worker.kill()
        worker.celery.close()
        print(worker.log())
