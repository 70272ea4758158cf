"""A system that always declines is always faithful, so abstention is gated beside faithfulness."""

import re
from dataclasses import replace

from pytest_rageval.core.manifest import Manifest
from pytest_rageval.core.settings import Settings
from pytest_rageval.gates.threshold import parse_threshold

_LIMITS = {"abstention": "<=0.5", "verdict_rate": ">=0.5"}
"""What counts the replies that decline, and its threshold where the user names none."""


def with_companions(settings: Settings, manifest: Manifest) -> Settings:
    """Adds the gates that those on faithfulness need."""
    declared = {metric.name for info in manifest.suites for metric in info.metrics}

    def companions(names: list[str]) -> dict[str, str]:
        found = {
            re.sub(r"\.faithfulness(?=\[|$)", f".{measure}", name, count=1): limit
            for name in names
            for measure, limit in _LIMITS.items()
        }
        return {name: limit for name, limit in found.items() if name in declared - {*names}}

    limits = companions([parse_threshold(text).metric for text in settings.gate])
    return replace(
        settings,
        gate=(*settings.gate, *(name + limit for name, limit in limits.items())),
        baseline_metrics=(*settings.baseline_metrics, *companions([*settings.baseline_metrics])),
    )
