"""The small model that tells whether one text follows from another."""

from pytest_rageval.models.entailment.model import EntailmentModel

__all__ = ["EntailmentModel"]
