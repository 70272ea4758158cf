"""What evals/ and tests/ share: both run on the installed plugin, from this folder."""

import pytest

pytest_plugins = ["pytester"]
# Projects of their own, with their own settings.
collect_ignore = ["examples", "tests/released/project", "tests/released/project2"]


def pytest_configure(config):
    if not config.pluginmanager.has_plugin("rageval"):
        raise pytest.UsageError(
            "pytest-rageval is not installed in this environment. Run `python3 dev.py pytest`, "
            "which sets one up."
        )
