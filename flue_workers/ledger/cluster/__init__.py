"""What belongs to the whole deployment: workers, API keys and the webhook outbox."""
