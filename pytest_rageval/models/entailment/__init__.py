"""The small model that tells whether one text follows from another."""

import os

from pytest_rageval.models.entailment.model import EntailmentModel

__all__ = ["EntailmentModel"]

# Unless this is set before it is imported, ONNX Runtime stores a device id and reports its use.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
