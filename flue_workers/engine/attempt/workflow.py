"""An attempt at a workflow's run. Its function starts from the first line, and finds what is done stored."""

from typing import Any

from pydantic import ValidationError

from flue_workers.conversation import chunks, settlements
from flue_workers.conversation.encoding import jsonable
from flue_workers.conversation.settlements import Settlement
from flue_workers.engine.attempt.context import Result
from flue_workers.engine.attempt.message import MessageAttempt
from flue_workers.engine.instance.scope import Scope
from flue_workers.engine.workflows.inputs import arguments
from flue_workers.ids import new_id


class WorkflowAttempt(MessageAttempt):
    async def work(self) -> Result:
        await self.apply_inputs()
        if self.writer.transcript.reply is None:
            reply_id = new_id("entry")
            self.writer.show(
                chunks.message_started(reply_id, self.submission.id), chunks.message_completed(reply_id)
            )
        # A retry keeps the first run's identity, so that its steps have the same keys.
        identity = self.retried[0] if self.retried else self.submission.id
        return await self.replay(Scope(self, identity, may_wait=True, is_workflow=True), self._run)

    async def _run(self) -> Settlement:
        workflow = self.definition.workflow
        assert workflow is not None
        returned = await workflow.function(self.instance, *arguments(self.definition, self.message))
        self.check_running()
        adapter = workflow.output_adapter
        try:
            checked = adapter.validate_python(returned)
        except ValidationError as error:
            raise TypeError(f"The workflow's result does not match its return annotation. {error}") from None
        output = jsonable(adapter.dump_python(checked, mode="json", by_alias=True))
        self._show_output(output)
        return settlements.completed(output)

    def _show_output(self, output: Any) -> None:
        reply_id = self.writer.message_id
        if isinstance(output, str):
            text = chunks.message_delta(reply_id, "text", output)
            self.show_once(
                "text",
                chunks.message_started(reply_id, self.submission.id),
                text,
                chunks.message_completed(reply_id),
            )
        if output is not None:
            self.writer.show(chunks.data_part(reply_id, "output", output))
