"""Sorts failed submissions into groups that have one cause."""

import re
from collections.abc import Iterable

from flue_workers.conversation.encoding import json_hash, loads
from flue_workers.ledger.reports.summaries import SubmissionSummary

#: Ids, counts and times, which differ between failures of one cause. A status does not.
_WORD_WITH_DIGIT = re.compile(r"(?<!HTTP )\b[^\W\d]*\d\w*")
_FRAME = re.compile(r'File "[^"\n]*", line \d+')


def by_cause(failures: Iterable[SubmissionSummary]) -> dict[str, list[SubmissionSummary]]:
    """Each group under an id that its cause always has. Groups and members keep the order given."""
    groups: dict[str, list[SubmissionSummary]] = {}
    for failure in failures:
        groups.setdefault(_fingerprint(failure), []).append(failure)
    return groups


def _fingerprint(failure: SubmissionSummary) -> str:
    error, cause = loads(failure.submission.error or "{}"), failure.cause or {}
    # An exception's text often quotes its input, so the lines that raised it say more about its cause.
    frames = [] if cause.get("model") else _FRAME.findall(cause.get("traceback") or "")
    words = _WORD_WITH_DIGIT.sub("#", cause.get("message") or error.get("message", ""))
    facts = [error.get("type"), cause.get("type"), cause.get("model"), cause.get("status"), frames or words]
    return json_hash(facts)[:16]
