"""Names that not every supported release of Pydantic AI has."""

from pydantic_ai import exceptions

_Error = type[exceptions.UnexpectedModelBehavior]

# 2.81, which the harness pins, raises their base class instead.
ToolRetriesExceeded: _Error = getattr(exceptions, "ToolRetriesExceeded", exceptions.UnexpectedModelBehavior)
OutputRetriesExceeded: _Error = getattr(
    exceptions, "OutputRetriesExceeded", exceptions.UnexpectedModelBehavior
)
