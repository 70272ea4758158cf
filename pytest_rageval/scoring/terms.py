"""The terms by which two texts are compared: stems of the words that name something."""

from functools import lru_cache

from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.phrases import LANGUAGES, LONGEST_WORD, is_function_word, language_of
from pytest_rageval.scoring.quantities import respell


@lru_cache(maxsize=4096)
def terms(text: str, language: str | None = None) -> frozenset[str]:
    """The text's numbers, however they are written, and the stems of all but function words.

    Give the same language for texts that are compared, as a few words may not show theirs.
    """
    language = language or language_of(text)
    return stems(respell(text, language), language)


@lru_cache(maxsize=4096)
def stems(text: str, language: str) -> frozenset[str]:
    """`terms` with numbers left as they are written, which is quicker on long documents."""
    said = (word for word in words(text) if not is_function_word(word, language))
    return frozenset(stem(word, language) for word in said)


def numbers_in(found: frozenset[str]) -> frozenset[str]:
    return frozenset(term for term in found if term[-1].isdigit())


@lru_cache(maxsize=65536)
def stem(word: str, language: str) -> str:
    """The word without its inflection, by Snowball's rules for the language."""
    import snowballstemmer

    if len(word) > LONGEST_WORD:
        return word
    return str(snowballstemmer.stemmer(LANGUAGES[language]["stemmer"][0]).stemWord(word))
