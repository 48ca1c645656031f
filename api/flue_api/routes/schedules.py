"""Listing, making and cancelling an instance's schedules.

A callback trusts its payload, so these are for the operator, a tenant's key and staff, and not for users.
"""

from typing import Any

from fastapi import Response
from pydantic import AwareDatetime, ConfigDict, Field

from flue_api.auth.targets import INSTANCE, AtInstance, Target, guarded_router, stored_id
from flue_api.http import wire
from flue_api.http.models import Wire
from flue_api.http.responses import json_response
from flue_api.routes.operator.models import ScheduleSummary
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.errors import invalid_request, stream_not_found
from flue_workers.ledger.instances import schedules, state

router = guarded_router("Schedules")


class NewSchedule(Wire):
    """Give exactly one of `at`, `delay`, `every` and `cron`. Times are in seconds."""

    # A misspelt `timezone` must not make a job run at the wrong hour.
    model_config = ConfigDict(extra="forbid")

    callback: str
    payload: Any = None
    at: AwareDatetime | None = Field(None, strict=False)
    delay: float | None = None
    every: float | None = None
    cron: str | None = Field(None, max_length=1000)
    timezone: str = Field("UTC", max_length=100)
    key: str | None = Field(None, max_length=256, description="Replaces the schedule that has this key.")


class Schedules(Wire):
    schedules: list[ScheduleSummary]


class Cancelled(Wire):
    cancelled: bool


@router.get(INSTANCE + "/schedules", response_model=Schedules)
async def list_schedules(target: AtInstance) -> Response:
    """The soonest first."""
    me = await _instance(target, write=False)
    rows = await target.runtime.read(schedules.of_instance, me.uid)
    return json_response({"schedules": [wire.schedule(row) for row in rows]})


@router.post(INSTANCE + "/schedules", status_code=201, response_model=ScheduleSummary)
async def create_schedule(target: AtInstance, asked: NewSchedule) -> Response:
    """Asking again for a repeating schedule gives the one that exists."""
    me = await _instance(target, write=True)
    try:
        return json_response(wire.schedule(await me.add_schedule(**vars(asked))), 201)
    except ValueError as error:
        raise invalid_request(str(error)) from None


@router.delete(INSTANCE + "/schedules/{schedule_id}", response_model=Cancelled)
async def cancel_schedule(target: AtInstance, schedule_id: str) -> Response:
    """`cancelled` is false if there was no such schedule. A callback that is running carries on."""
    me = await _instance(target, write=True)
    return json_response({"cancelled": await me.cancel_schedule(stored_id(schedule_id))})


async def _instance(target: Target, *, write: bool) -> LiveInstance:
    target.access.require_tenant(write=write)
    if (contents := await target.runtime.read(state.contents, (await target.instance()).uid)) is None:
        raise stream_not_found()
    return LiveInstance(target.runtime, contents, caller=target.access.principal.caller)
