"""What the tests of children share."""

import json

from tests.support import query

APP = "tests.children.family_app:app"


def tool(tool_name, /, **arguments):
    """The scripted model's directive for a tool call. Its JSON may hold no space."""
    return f"tool={tool_name}:" + json.dumps(arguments, separators=(",", ":")).replace(" ", "\\u0020")


def delegate(task, agent="aide"):
    return tool("delegate", agent=agent, task=task)


def children(instance):
    listed = instance.request("GET", "/children").json()["children"]
    return [instance.child(each["agent"], each["name"]) for each in listed]


def outcomes(instance):
    return [settlement["outcome"] for settlement in instance.history()["settlements"]]


def row_counts(cluster, uids):
    """How many rows each table holds for those instances."""
    listed = ", ".join(f"'{uid}'" for uid in uids)
    columns = dict.fromkeys(("batches", "attachments", "submissions", "waits", "schedules"), "instance_uid")
    return {
        table: query(cluster.database_url, f"SELECT count(*) FROM flue_{table} WHERE {column} IN ({listed})")[
            0
        ][0]
        for table, column in {"instances": "uid", **columns}.items()
    }
