"""Look into a database without going through the code under test."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import asyncpg


def query(url, statement):
    """Run and commit one statement on PostgreSQL or SQLite. Return its rows as tuples."""
    if url.startswith("sqlite:///"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=30)) as connection, connection:
            return connection.execute(statement).fetchall()
    with ThreadPoolExecutor(1) as thread:  # The caller's thread may have a running loop.
        return thread.submit(asyncio.run, _query_postgres(url, statement)).result()


async def _query_postgres(url, statement):
    connection = await asyncpg.connect(url, ssl=False)
    try:
        return [tuple(row) for row in await connection.fetch(statement)]
    finally:
        await connection.close()
