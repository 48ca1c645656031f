import asyncio
import time

from flue_workers.coordination.link import TIMEOUT, RedisLink


async def test_redis_is_not_blamed_for_a_blocked_event_loop(redis_url, caplog):
    link = RedisLink(redis_url, "flue:")
    await link.ask("PING")
    asking = asyncio.create_task(link.ask("BRPOP", "nothing", 0.1))
    await asyncio.sleep(0.01)
    time.sleep(TIMEOUT + 0.2)
    assert await asking is None
    assert not caplog.records
    await link.close()
