"""How the model families mark their thinking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ThoughtMarkers:
    start: str
    end: str
    """What the answer follows."""


THOUGHTS = (
    ThoughtMarkers("<think>", "</think>"),  # Qwen, DeepSeek and most others
    ThoughtMarkers("<thinking>", "</thinking>"),
    ThoughtMarkers("<|channel>thought", "<channel|>"),  # Gemma 4
    ThoughtMarkers("[THINK]", "[/THINK]"),  # Mistral
    ThoughtMarkers("<seed:think>", "</seed:think>"),
    ThoughtMarkers("<|START_THINKING|>", "<|START_TEXT|>"),  # Cohere
    ThoughtMarkers("<|open|>think<|sep|>", "<|open|>response<|sep|>"),  # Kimi K3
    # The thought and the answer are two messages, each after `<|start|>assistant`.
    ThoughtMarkers("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),  # gpt-oss
    ThoughtMarkers("to=self<|message|>", "to=user<|message|>"),  # Muse
)
