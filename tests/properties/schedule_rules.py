"""The ledger machine's rules for schedules and their callbacks."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from flue_workers.conversation import settlements
from flue_workers.errors import Superseded
from flue_workers.ledger.instances import schedules, state
from flue_workers.ledger.submissions import fence, recovery, settling, steps
from flue_workers.schedule_spec import ScheduleSpec
from tests.properties.picking import only_if, pick, picks

TIMEOUT = 600
specs = st.sampled_from(
    [
        ScheduleSpec(delay=0),
        ScheduleSpec(delay=5),
        ScheduleSpec(every=1),
        ScheduleSpec(cron="* * * * *", timezone="UTC"),
    ]
)


class ScheduleRules(RuleBasedStateMachine):
    schedules_asked_for = 0

    @rule(number=picks, spec=specs, key=st.sampled_from([None, "k"]))
    @only_if(lambda self: self.rows["instances"])
    def schedule(self, number, spec, key):
        uid = pick(sorted(self.rows["instances"], key=self.age), number)["uid"]
        self.schedules_asked_for += 1
        request = schedules.ScheduleRequest(
            id=f"sched_{self.schedules_asked_for:04}",
            callback="ring",
            payload=None,
            spec=spec,
            timeout=TIMEOUT,
            key=key,
        )
        added = self.write(schedules.add, uid, request, 1000)
        assert self.changing_nothing(schedules.add, uid, request, 1000) == added
        own = [row for row in self.rows["schedules"] if row["instance_uid"] == uid]
        keyed = [row for row in own if row["key"]]
        repeating = [
            (row["every"], row["cron"]) for row in own if not row["key"] and (row["every"] or row["cron"])
        ]
        assert len(keyed) <= 1 and len(repeating) == len(set(repeating))

    @rule(number=picks)
    @only_if(lambda self: self.rows["schedules"])
    def cancel(self, number):
        row = pick(self.rows["schedules"], number)
        assert self.write(schedules.cancel, row["instance_uid"], row["id"])

    @rule(number=picks)
    @only_if(lambda self: self.live_callbacks())
    def store_a_step(self, number):
        claim = pick(self.live_callbacks(), number)
        self.write(*self.saving(claim, "key", "1"))
        self.changing_nothing(*self.saving(claim, "key", "2"))

    @rule(number=picks)
    @only_if(lambda self: self.live_callbacks())
    def finish_callback(self, number):
        claim = pick(self.live_callbacks(), number)
        before = self.submission(claim.submission)
        settled = self.write(*self.finishing_callback(claim))
        assert settled.outcome == ("aborted" if before["abort_requested"] else "completed")
        for row in self.rows["schedules"]:
            if row["id"] == before["schedule_id"]:
                assert (row["every"] or row["cron"]) and row["next_at"] > self.bench.now

    @rule(number=picks, cause=st.sampled_from(["crashed", "crashed_among_others", "bystander"]))
    @only_if(lambda self: self.live_callbacks())
    def crash_callback(self, number, cause):
        claim = pick(self.live_callbacks(), number)
        before = self.submission(claim.submission)
        self.write(recovery.release, claim, cause)
        after = self.submission(claim.submission)
        assert after["crashes"] == before["crashes"] + (cause != "bystander")
        runs_again = after["crashes"] < schedules.MAX_ATTEMPTS and not before["abort_requested"]
        assert after["status"] == ("ready" if runs_again else "settled")

    @rule(number=picks)
    @only_if(lambda self: len(self.live_callbacks()) < len(self.callback_claims))
    def write_from_a_superseded_callback(self, number):
        claim = pick([each for each in self.callback_claims if not self.is_current(each)], number)
        for refused in (
            self.saving(claim, "late", "3"),
            (state.lock, claim, "token", 1),
            (schedules.cancel, claim, "sched_0001"),
            self.finishing_callback(claim),
        ):
            with pytest.raises(Superseded):
                self.bench.write(*refused)
        self.changing_nothing(recovery.release, claim, "crashed")

    def start_callback(self, claim, started):
        """One whose schedule was cancelled or replaced must not begin."""
        is_wanted = any(row["id"] == started.submission.schedule_id for row in self.rows["schedules"])
        assert started.submission.abort_requested != (is_wanted or started.submission.attempts > 1)
        self.callback_claims.append(claim)

    def finishing_callback(self, claim):
        return fence.alone, settling.finish_many, settling.SettleRequest(claim, settlements.completed(None))

    def saving(self, claim, key, value):
        return (
            fence.alone,
            steps.save_many,
            steps.SaveRequest(claim, steps.Step(key, "name", "completed", value), 0),
        )
