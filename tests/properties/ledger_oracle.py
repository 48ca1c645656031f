"""What the ledger machine has done, and what must therefore be true of the ledger's rows.

It never looks at a fence number: a claim counts as current only if it is the last one sent for its
submission, and that is running.
"""

import json
from collections import defaultdict

MAX_ATTEMPTS = 2


class Oracle:
    def __init__(self, bench):
        self.bench = bench
        self.rows = bench.dump()
        self.runs, self.callback_claims = [], []
        self.admitted = defaultdict(list)
        self.aborted, self.deleted = set(), set()
        self.streams = {}

    def guarantees_hold(self):
        living = {row["uid"] for row in self.rows["instances"]}
        assert living == self.admitted.keys() - self.deleted
        for table in ("submissions", "callbacks", "schedules", "batches", "waits"):
            assert {row["instance_uid"] for row in self.rows[table]} <= living
        for uid in living:
            self.check_stream(uid)
        for row in self.rows["submissions"]:
            self.check_outcome(row)
        unended = [row["submission_id"] for row in self.rows["attempts"] if row["ended_at"] is None]
        assert sorted(unended) == sorted(
            claim.submission for claim in [*(run.claim for run in self.live()), *self.live_callbacks()]
        )
        self.check_schedules()

    def check_schedules(self):
        """A schedule is either due at its next time, or has exactly one callback under way."""
        under_way = [row["schedule_id"] for row in self.unsettled_callbacks()]
        for row in self.rows["schedules"]:
            assert (row["due_at"], under_way.count(row["id"])) in ((row["next_at"], 0), (None, 1))
        ticks = [json.loads(row["message"])["identity"] for row in self.rows["callbacks"]]
        assert len(ticks) == len(set(ticks)), "One tick fired twice."
        for row in self.rows["callbacks"]:
            if row["outcome"] == "failed" and "timeout" not in row["error"]:
                assert row["crashes"] == 3

    def check_stream(self, uid):
        batches, earlier = self.batches(uid), self.streams.get(uid, [])
        assert batches[: len(earlier)] == earlier, "A committed batch has changed."
        assert [row["number"] for row in batches] == list(range(1, len(batches) + 1))
        self.streams[uid] = batches
        shown = [chunk for row in batches for chunk in json.loads(row["chunks"] or "[]")]
        settled = [chunk for chunk in shown if chunk["type"] == "submission-settled"]
        line = self.unsettled(uid)
        assert [chunk["submissionId"] for chunk in settled] + [row["id"] for row in line] == self.admitted[
            uid
        ]
        assert all(chunk["outcome"] == self.submission(chunk["submissionId"])["outcome"] for chunk in settled)
        assert all(row["status"] in ("ready", "running", "waiting") for row in line[:1])
        assert all(row["status"] in ("joined", "queued") for row in line[1:])

    def check_outcome(self, row):
        """Every ending has a cause, and an abort is never lost."""
        if row["status"] != "settled":
            parent = row["parent_id"] and self.submission(row["parent_id"])
            assert not parent or parent["status"] != "settled" or row["abort_requested"]
            return
        error = json.loads(row["error"] or "{}").get("type")
        if row["id"] in self.aborted:
            assert error == "submission_aborted"
        elif row["ready_at"] is None:
            line = self.admitted[row["instance_uid"]]
            assert row["error"] == self.submission(line[line.index(row["id"]) - 1])["error"], "It had joined."
        elif error == "submission_aborted":
            assert row["parent_id"] and self.submission(row["parent_id"])["status"] == "settled"
        elif error == "submission_timeout":
            assert row["settled_at"] - row["admitted_at"] >= row["timeout"]
        elif error:
            assert error in ("submission_retry_exhausted", "submission_interrupted")
            assert row["attempts"] >= MAX_ATTEMPTS

    def is_current(self, claim):
        latest = [sent.claim for sent in self.bench.messages if sent.claim.submission == claim.submission][-1]
        row = self.submission(claim.submission)
        return claim == latest and row is not None and row["status"] == "running"

    def live(self):
        return [run for run in self.runs if self.is_current(run.claim)]

    def live_callbacks(self):
        return [claim for claim in self.callback_claims if self.is_current(claim)]

    def unsettled_callbacks(self):
        return [row for row in self.rows["callbacks"] if row["status"] != "settled"]

    def untaken(self):
        claims = dict.fromkeys(sent.claim for sent in self.bench.messages)
        taken = [*(run.claim for run in self.runs), *self.callback_claims]
        return [claim for claim in claims if self.is_current(claim) and claim not in taken]

    def age(self, row):
        return list(self.admitted).index(row.get("uid") or row["instance_uid"])

    def uid_at(self, address):
        return next((row["uid"] for row in self.rows["instances"] if row["path"] == address.path), "none")

    def submission(self, submission_id):
        rows = self.rows["submissions"] + self.rows["callbacks"]
        return next((row for row in rows if row["id"] == submission_id), None)

    def unsettled(self, uid=None):
        rows = [row for row in self.rows["submissions"] if uid in (None, row["instance_uid"])]
        return sorted(
            (row for row in rows if row["status"] != "settled"), key=lambda r: (self.age(r), r["seq"])
        )

    def approvals(self):
        rows = [row for row in self.rows["waits"] if row["kind"] == "approval"]
        return sorted(rows, key=lambda row: row["call"])

    def batches(self, uid):
        return [row for row in self.rows["batches"] if row["instance_uid"] == uid]
