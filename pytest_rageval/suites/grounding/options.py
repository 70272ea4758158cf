"""The keys of `[tool.rageval.grounding]`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pytest_rageval.core.errors import RagevalError


@dataclass(frozen=True)
class GroundingOptions:
    passages: int = 3
    """Passages in a case."""
    relaxed: bool = False
    """Also runs a prompt that allows an inference; adds `relaxed.*`, `relaxed_minus_cautious.*`."""
    grammar: bool | Literal["auto"] = "auto"
    """Holds a GGUF to the form of a verdict; `auto` does unless it may think aloud."""
    starter: Literal["graded", "claims"] = "graded"
    """`claims` leaves out the starter set's questions. A change needs a new baseline."""
    worked_examples: bool = True
    """Shows four solved claims first, which helps small models. Not with `enable_thinking`."""
    split: Literal["dev", "train"] = "dev"
    """SciFact's claims: `dev` or `train`."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """A role, such as `question`, to the name of the file's column."""
    labels: Mapping[str, Literal["SUPPORTED", "REFUTED", "NOT_ENOUGH"]] = field(
        default_factory=dict
    )
    """The file's own labels to verdicts."""

    @property
    def beir_split(self) -> str:
        """BEIR's test split is SciFact's dev."""
        return "test" if self.split == "dev" else self.split

    def __post_init__(self) -> None:
        if not 1 <= self.passages <= 99:
            raise RagevalError(f"The setting grounding.passages is {self.passages}: give 1 to 99.")
