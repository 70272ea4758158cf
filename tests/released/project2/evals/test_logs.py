import pytest


@pytest.mark.rageval("logs")
def test_logs(case, rageval):
    rageval.run(case)
