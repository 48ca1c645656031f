"""Who the aged conversations belong to, and what their users write. A conversation's number decides both."""

import random
from itertools import accumulate, product
from typing import NamedTuple

import aiohttp

from ops.benchmarks.load.client import http_session

#: The first tenant has half of all conversations.
TENANTS = [f"tenant-{number}" for number in range(8)]
#: This user has one in a hundred. Any other has a few, which were all made at about the same time.
HEAVY_USER = "heavy"

#: Made-up words, the most frequent first. They are drawn by Zipf's law, as those of a language are.
VOCABULARY = ["".join(each) for each in product(*["bdfgklmnprstvz", "aeiou"] * 2, "lmnrst")]
random.Random(0).shuffle(VOCABULARY)
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


class Owner(NamedTuple):
    tenant: str
    user: str

    def session(self) -> aiohttp.ClientSession:
        http = http_session()
        http.headers.update({"Tenant": self.tenant, "User": self.user})
        return http


def owner_of(number: int) -> Owner:
    tenant = TENANTS[0] if number % 2 == 0 else TENANTS[1 + number // 2 % (len(TENANTS) - 1)]
    return Owner(tenant, HEAVY_USER if number % 100 == 0 else f"user-{number // 40}")


def aged_name(number: int) -> str:
    return f"aged-{number}"


def sentence(chance: random.Random) -> str:
    return " ".join(chance.choices(VOCABULARY, cum_weights=_WEIGHTS, k=chance.randint(4, 24)))
