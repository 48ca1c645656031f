"""The example of a lead with research helpers."""

from tests.children.family import children


def test_the_lead_asks_a_researcher_about_each_topic_and_reports_back(make_cluster):
    lead = make_cluster("examples/research_team.py").start().conversation("lead")
    report = lead.ask("Compare Celery and Redis")
    assert "task queue" in report
    assert "in-memory" in report
    assert [[part["toolName"] for part in child.tools()] for child in children(lead)] == [["look_up"]] * 2
    assert "offline stand-in" in lead.ask("Hello")
