import subprocess
import sys

import pytest

from ops.chaos_run.faults import KINDS, schedule
from tests.support import ROOT


@pytest.mark.timeout(420)
def test_a_short_chaos_run_breaks_no_guarantee(tmp_path):
    options = "--seed 1 --submissions 120 --faults 8 --minutes 4 --users 12 --rate 12 --longest 6"
    command = [sys.executable, "-m", "ops.chaos_run", *options.split(), "--keep", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0 and "PASSED" in run.stdout, run.stdout + run.stderr


def test_the_seed_decides_the_faults_and_a_long_run_has_every_kind():
    assert schedule(1, 200) == schedule(1, 200) != schedule(2, 200)
    assert {fault.kind for fault in schedule(1, 200)} == set(KINDS)
