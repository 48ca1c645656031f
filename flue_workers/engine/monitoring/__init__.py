"""What an operator is told: metrics, traces, an overview, and why work is waiting."""
