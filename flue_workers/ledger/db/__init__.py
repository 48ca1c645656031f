"""The two databases, behind one interface for running a verb in a transaction."""
