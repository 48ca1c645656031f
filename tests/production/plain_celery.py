"""For `celery -A tests.production.plain_celery:celery worker`."""

from flue_workers.pool.celery_app import create_celery
from tests.production.shop import app

celery = create_celery(app)
