"""Makes a user's own Pydantic AI agent durable, through capabilities added for the length of a run."""
