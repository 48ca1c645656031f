import re

from tests.support import ROOT

GUARANTEES = (ROOT / "docs/guarantees.md").read_text()
FAULTS = (ROOT / "docs/faults.md").read_text()


def test_every_test_that_the_pages_name_exists():
    sources = "\n".join(path.read_text() for path in (ROOT / "tests").glob("*/test_*.py"))
    defined = set(re.findall(r"^(?:async )?def (test_\w+)", sources, re.MULTILINE))
    assert set(re.findall(r"`(test_\w+)`", GUARANTEES + FAULTS)) - defined == set()


def test_every_guarantee_and_fault_names_a_test():
    promises = re.findall(r"(?m)^\d+\. .*\n(?:(?: .*)?\n)+", GUARANTEES)
    tables = re.findall(r"\| Tests \|\n\|[-|]+\n((?:\|.*\n)+)", FAULTS)
    assert promises
    assert tables
    assert [each for each in (*promises, *"".join(tables).splitlines()) if "`test_" not in each] == []
