"""What the rules know of each language. `phrases.toml` lists the wordings."""

import re
from functools import cache
from importlib.resources import files

import msgspec

LANGUAGES = msgspec.toml.decode(
    (files(__package__) / "phrases.toml").read_bytes(), type=dict[str, dict[str, list[str]]]
)
LONGEST_WORD = 40


@cache
def phrases(*kinds: str) -> re.Pattern[str]:
    """Finds a phrase of these kinds, in any language, where a word starts."""
    patterns = []
    for language in LANGUAGES.values():
        for pattern in (pattern for kind in kinds for pattern in language.get(kind, ())):
            for name in re.findall("<([A-Z]+)>", pattern):
                pattern = pattern.replace(f"<{name}>", f"(?:{'|'.join(language[name])})")
            # With a limit on every repeat, reading takes linear time.
            patterns.append(re.sub(r"(?<=\\[wWS])[+*]|(?<=\])\+", _limited, pattern))
    # Chinese and Thai put no space before a word, and Arabic joins "and" to it.
    return re.compile(rf"(?!(?<=[a-zà-ÿа-я])[a-zà-ÿа-я])(?:{'|'.join(patterns)})", re.IGNORECASE)


def _limited(repeat: re.Match[str]) -> str:
    return f"{{{int(repeat[0] == '+')},{LONGEST_WORD}}}"


@cache
def _function_words(language: str) -> frozenset[str]:
    return frozenset(" ".join(LANGUAGES[language].get("function", ())).split())


def is_function_word(word: str, language: str) -> bool:
    return word in _function_words(language)


def language_of(text: str) -> str:
    """The language whose function words are commonest in the text; in doubt, English."""
    said = re.findall(r"\w+", text.lower())
    return max(LANGUAGES, key=lambda code: sum(map(_function_words(code).__contains__, said)))
