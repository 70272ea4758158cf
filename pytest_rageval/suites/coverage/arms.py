"""What the arms are shown of a document, and how names are read back."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_rageval.core.seeding import seeded_random
from pytest_rageval.suites.coverage.document import Document, part_of

_PROSE = (
    'Then {who} said, "{words}"',
    'After a pause {who} added, "{words}"',
    'It was {who} who answered, "{words}"',
    'From the corner {who} called, "{words}"',
)
_TOGETHER = " and "


@dataclass(frozen=True)
class Fragment:
    """Text from one of the ten parts."""

    part: int
    text: str


def written(document: Document, prose: float, seed: int) -> list[Fragment]:
    """A line per speech. A share of the cast is introduced in prose, the rest by a label."""
    stream = seeded_random(seed, "prose", document.name)
    in_prose = set(stream.sample(document.cast, round(prose * len(document.cast))))
    lines = []
    for position, speech in zip(document.positions, document.speeches, strict=True):
        form = stream.choice(_PROSE) if in_prose.issuperset(speech.speakers) else "{who}: {words}"
        text = form.format(
            who=_TOGETHER.join(speech.speakers), words=" ".join(speech.words.split())
        )
        lines.append(Fragment(part_of(position), text))
    return lines


def fragments(lines: Iterable[Fragment], window: int) -> list[Fragment]:
    """The whole document in pieces that fit the window and lie within one part each.

    They end between speeches. A speech longer than the window runs on without its label, so
    every speech is introduced in exactly one fragment.
    """
    pieces: list[Fragment] = []
    for line in lines:
        fits = len(line.text) <= window
        for text in [line.text] if fits else textwrap.wrap(line.text, window):
            last = pieces[-1] if pieces else None
            if last and last.part == line.part and len(last.text) + len(text) < window:
                pieces[-1] = Fragment(last.part, f"{last.text}\n{text}")
            else:
                pieces.append(Fragment(line.part, text))
    return pieces


def head(lines: Iterable[Fragment], window: int) -> str:
    text = "\n".join(line.text for line in lines)
    return text if len(text) <= window else text[: window + 1].rsplit(None, 1)[0][:window]


def tail(lines: Iterable[Fragment], window: int) -> str:
    text = "\n".join(line.text for line in lines)
    return text if len(text) <= window else text[-window - 1 :].split(None, 1)[-1][-window:]


def _any_of(cast: Sequence[str]) -> str:
    # Longest first, or LADY MACBETH would count for MACBETH.
    return "|".join(re.escape(name) for name in sorted(cast, key=len, reverse=True))


def named(text: str, cast: Sequence[str]) -> set[str]:
    """The members of the cast whose whole name stands in the text, in any case."""
    spelling = {name.casefold(): name for name in cast}
    # Chinese and Japanese put no space around a name.
    letter = r"[^\W_\u3040-\u9fff]"
    pattern = rf"(?<!{letter})(?:{_any_of(list(spelling))})(?!{letter})"
    return {spelling[name] for name in re.findall(pattern, text.casefold())}


def labelled(lines: Iterable[Fragment], cast: Sequence[str]) -> set[tuple[str, int]]:
    """The regex arm. It is given the cast, the label's form, and every speech's start and part."""
    name = f"(?:{_any_of(cast)})"
    label = re.compile(f"{name}(?:{_TOGETHER}{name})*(?=: )")
    return {
        (speaker, line.part)
        for line in lines
        if (found := label.match(line.text))
        for speaker in named(found[0], cast)
    }
