import pytest


@pytest.mark.rageval("pipeline", pipeline="bot:answer")
def test_app(case, rageval):
    record = rageval.run(case)
    rageval.record("app.brevity", len(record.exchanges[0]["reply"]) < 30, unit=record.unit)
