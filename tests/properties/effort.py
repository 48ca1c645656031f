"""How hard Hypothesis tries. `PROPERTY_EFFORT=20 pytest tests/properties` searches longer, and at random."""

import os

from hypothesis import HealthCheck, Phase, settings

EFFORT = int(os.environ.get("PROPERTY_EFFORT", "1"))
TIME_LIMIT = 400 * EFFORT


def examples(count, **more):
    return settings(
        max_examples=count * EFFORT,
        derandomize=EFFORT == 1,
        # Shrinking would outlast the time limit, and hide the failure behind a time-out.
        phases=[Phase.explicit, Phase.generate] if EFFORT == 1 else list(Phase),
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        **more,
    )
