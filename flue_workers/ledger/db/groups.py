"""Passes many rows to one PostgreSQL statement."""


def given(**types: str) -> str:
    """SQL for a table named `given`, each of whose columns comes from the list parameter of that name.

    The subqueries hide the lists' length, so the statement is planned once and not at every run. The limit
    takes nothing away, but has the planner expect one row, and so look each up in an index.
    """
    arrays = [f"(SELECT CAST(:{name} AS {kind}[]))" for name, kind in types.items()]
    rows = f"unnest({', '.join(arrays)}) AS each({', '.join(types)})"
    return f"(SELECT * FROM {rows} LIMIT cardinality({arrays[0]})) AS given"
