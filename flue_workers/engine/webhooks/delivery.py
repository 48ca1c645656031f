"""One try at a webhook. It arrives at least once, under the same id each time, or is given up on."""

import logging
import random
from urllib.parse import urlsplit

from flue_workers.engine.batcher import Batcher
from flue_workers.engine.stores import Stores
from flue_workers.engine.webhooks.sender import Failure
from flue_workers.ledger.cluster import deliveries
from flue_workers.ledger.cluster.deliveries import Delivery, Try

log = logging.getLogger(__name__)

_MINUTE, _HOUR = 60, 3600
#: The wait after each failed try. They add up to about a day.
PAUSES = (
    1,
    5,
    30,
    2 * _MINUTE,
    10 * _MINUTE,
    30 * _MINUTE,
    _HOUR,
    2 * _HOUR,
    4 * _HOUR,
    8 * _HOUR,
    8 * _HOUR,
)
_BUSY_PAUSE = _MINUTE


class Deliverer:
    """Tries share the drive's few connections, so those of a burst read and write together."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._get = Batcher[Try, Delivery | None](lambda tries: stores.read(deliveries.get_many, tries))
        self._remove = Batcher[Try, None](
            lambda tries: stores.write_with_retry(deliveries.remove_many, tries)
        )

    async def deliver(self, held: Try) -> None:
        if (delivery := await self._get(held)) is None:
            return
        stores, sender = self._stores, self._stores.webhooks
        if sender.knows(delivery.url):
            async with sender.turn(delivery.url) as has_turn:
                failure = await sender.post(held.delivery, delivery) if has_turn else None
            if not has_turn:
                await stores.write_with_retry(
                    deliveries.postpone, held, _spread(_BUSY_PAUSE), was_tried=False
                )
                return
        else:
            # Not dropped, since in a rolling deploy another worker may already have the URL.
            failure = Failure("the URL is not in this worker's FLUE_WEBHOOK_URLS")

        # The rest of a URL may be a secret.
        host = urlsplit(delivery.url).hostname
        if failure and not failure.is_final and held.number <= len(PAUSES):
            log.warning(
                "Webhook %s to %s failed (%s), and will be tried again.", held.delivery, host, failure.reason
            )
            pause = failure.rest + _spread(PAUSES[held.number - 1])
            await stores.write_with_retry(deliveries.postpone, held, pause, was_tried=True)
            return
        if failure:
            log.error(
                "Gave up on webhook %s to %s (%s): %s", held.delivery, host, failure.reason, delivery.payload
            )
        await self._remove(held)


def _spread(pause: float) -> float:
    """Deliveries that failed together should not come back together."""
    return pause * random.uniform(0.8, 1.2)
