"""The commonest case of admission, start and settlement, each as one PostgreSQL statement.

A verb here writes the rows that the general verb would, or else writes nothing and gives None, and the
caller then runs the general one. A statement sees the tables as they were before it took any lock, so
each checks its conditions on the very rows that it locks or updates, which PostgreSQL reads again.
"""
