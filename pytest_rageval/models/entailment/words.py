"""The words that an entailment model uses alike, from its table of embeddings."""

import json

import numpy as np

from pytest_rageval.models.entailment.checkpoint import Checkpoint

_COUNT = 40
_TOPIC_WEIGHT = 0.5
_LEAST_COSINE = 0.15


class Words:
    """The whole words of the model's vocabulary."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        pieces = json.loads((checkpoint.folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        rows = [at for at, (text, _) in enumerate(pieces) if text[0] == "▁" and text[1:].isalpha()]
        self._words: list[str] = [pieces[row][0][1:] for row in rows]
        self._places = {word: at for at, word in enumerate(self._words)}
        self._vectors = checkpoint.tensor("deberta.embeddings.word_embeddings.weight")[rows]
        self._vectors -= self._vectors.mean(0)
        self._vectors /= np.linalg.norm(self._vectors, axis=1, keepdims=True)

    def like(self, word: str, topic: str) -> list[str]:
        """The nearest first. The topic picks a sense: Pascal as a language is like Java."""
        if word not in self._places:
            return []
        own = self._vectors[self._places[word]]
        aim = own + _TOPIC_WEIGHT * self._vectors[self._places.get(topic, self._places[word])]
        nearest = np.argsort(-(self._vectors @ aim), kind="stable")[:_COUNT]
        found = (self._words[at] for at in nearest if self._vectors[at] @ own >= _LEAST_COSINE)
        return [other for other in found if other != word]
