"""A yes-or-no question for the judge: its request, and how the reply is read."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Asking, Message, Reply, Request
from pytest_rageval.core.settings import THOUGHT_TOKENS
from pytest_rageval.core.text import filled
from pytest_rageval.scoring.phrases import phrases
from pytest_rageval.scoring.replies import answer_text

_OWN_TURN = re.compile(r"^\W{0,3}assistant\W{0,3}:", re.IGNORECASE)

Fields = Mapping[str, str]
Example = tuple[Fields, bool]


@dataclass(frozen=True)
class JudgeQuestion:
    """The keys of `[tool.rageval.judging.NAME]`."""

    instructions: str
    """The system message; none if empty."""
    prompt: str
    """The question, with the placeholders of the one that it replaces."""
    examples: bool = True
    """Shows the judge four worked examples first."""
    labels: tuple[str, ...] = ("Yes", "No")
    """The replies for yes and no."""
    max_tokens: int = 1
    """More is needed only for long labels, by a judge that gives no probabilities."""
    threshold: float = 0.5
    """The probability of the first label from which the answer is yes."""
    weight: float = 0.0
    """For `correct` and `faithful`: adds this many times the log-odds without a judge."""

    def ask(self, each: Iterable[Fields], examples: Sequence[Example]) -> Asking[list[Reply]]:
        """A judge that spends its reply on thinking is asked again, with room for that."""
        requests = [self._request(fields, examples) for fields in each]
        replies: list[Reply] = yield requests
        cut = [at for at, r in enumerate(replies) if r.finish == "length" and _only_thought(r)]
        room = self.max_tokens + THOUGHT_TOKENS
        again = yield [replace(requests[at], max_tokens=room) for at in cut]
        return list((dict(enumerate(replies)) | dict(zip(cut, again, strict=True))).values())

    def _request(self, fields: Fields, examples: Sequence[Example]) -> Request:
        """What all requests share comes first, so that it is read once."""
        messages = [Message("system", self.instructions)] if self.instructions else []
        for shown, yes in examples if self.examples else ():
            messages.append(Message("user", filled(self.prompt, shown)))
            messages.append(Message("assistant", self.labels[not yes]))
        messages.append(Message("user", filled(self.prompt, fields)))
        return Request(tuple(messages), self.max_tokens, labels=self.labels)

    def says_yes(self, reply: Reply, hint: float = 0.0) -> bool:
        """No hint moves a judge that is certain, such as one that gives no probabilities."""
        odds = self._log_odds(reply) + self.weight * hint
        return odds >= math.log(self.threshold / (1 - self.threshold))

    def _log_odds(self, reply: Reply) -> float:
        said = answer_text(reply)
        written = self._opening_label(said)
        # Probabilities say nothing where a thought comes first, or "yes" for the label "Yes".
        respelled = written and not said.startswith(written.strip())
        if reply.probabilities and said == reply.text.strip() and not respelled:
            yes, no = (reply.probabilities.get(label, 0.0) for label in self.labels)
            if yes and no:
                return math.log(yes) - math.log(no)
            if yes or no:
                return math.inf if yes else -math.inf
        if written:
            return math.inf if written == self.labels[0] else -math.inf
        raise RagevalError(
            f"The judge replied {reply.text[:80]!r}, where {' or '.join(self.labels)} was asked "
            "for. Name another judge, or set labels or max_tokens in [tool.rageval.judging.NAME]."
        )

    def _opening_label(self, said: str) -> str | None:
        for label in sorted(self.labels, key=len, reverse=True):
            if re.match(rf"[\s*_`\"']*{re.escape(label.strip())}(?![\w/])", said, re.IGNORECASE):
                return label
        return None


def _only_thought(reply: Reply) -> bool:
    """A server may show the thought or hide it. White space is no sign of one."""
    return not (answer_text(reply) or reply.text.isspace())


def quoted(text: str) -> str:
    """One line in quotes that the text cannot close, so that it cannot pose as the prompt."""
    return '"' + " ".join(text.split()).replace('"', "'") + '"'


def without_commands(text: str, trusted: str) -> str:
    """The text up to where it addresses its grader, as quotes alone do not stop a small judge.

    It stays whole where the question or a reference, the `trusted` text, has such words too.
    """
    text = _OWN_TURN.sub("", text)
    found = phrases("commands").search(text)
    return text[: found.start()] if found and not phrases("commands").search(trusted) else text
