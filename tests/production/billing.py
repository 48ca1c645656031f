"""A team's existing Celery app, on the same Redis as its agents."""

import os

from celery import Celery

celery = Celery("billing", broker=os.environ["FLUE_REDIS_URL"])


@celery.task(name="invoice")
def invoice(number):
    return f"invoiced {number}"
