"""Tells prose from the debris of web pages, and mends sentences that a search engine cut."""

import re

from pytest_rageval.scoring.matching import is_chinese
from pytest_rageval.scoring.sentences import split_prose


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


PREPOSITIONS = word_set(
    "about above across after against along among around as at before behind below between by "
    "during for from in inside into near of off on onto out over since through to under until up "
    "upon with within without"
)
AUXILIARIES = word_set(
    "am is are was were be been being has have had do does did can could will would shall should "
    "may might must"
)
FUNCTION_WORDS = (
    PREPOSITIONS
    | AUXILIARIES
    | word_set(
        "a an the and or but nor so yet if than that this these those it its he she they we you i "
        "him her them us me his their our your my who whom whose which what when where why how "
        "not no also both each all any some such there here then while although though because "
        "however today now once later only s t"
    )
)
IRREGULAR_VERBS = word_set(
    "became began beat bore born bought broke brought built came chose cut drew drove fell flew "
    "fought found gave got grew held hit kept knew known lay led left lost made meant met paid put "
    "ran rode rose said sang sank saw sent set shot sold spent spoke stood struck taught told took "
    "went won wore written wrote means includes contains lies comes makes takes refers stands uses "
    "use make take become becomes live grow eat occurs describes depicts begins stars "
    "plays lives runs holds remains consists features tells gives says serves flows produces"
)

_ABBREVIATIONS = word_set(
    "mr mrs ms dr prof st mt ft jr sr gen col lt sgt capt rev sen gov pres rep hon no nos vol vs "
    "maj inc ltd co corp bros ca approx fig op jan feb mar apr jun jul aug sep sept oct nov dec"
)
_GAP = re.compile(r" ?(?:\.{3,}|…) ?")
_ENDED = re.compile(r"[.!?][\"'”’)]?$")
_OPENS_OBJECT = word_set("a an the his her its their that")
_NEVER_LAST = word_set(
    "a an the and or but of by with from its their his as at in on to for after United New"
)
_SUBJECT = re.compile(r'(?:(?:(?:of|and|the) )*"?[A-Z]\S* )+(?:\([^)]*\),? )?(\w+)')
_PHRASE_START = re.compile(
    rf"[,;:] | (?:{'|'.join(sorted(PREPOSITIONS))}|and|or|but|that|who|which|whose|when|where)\b"
)
_HEADLESS = re.compile(r"[A-Z][a-z]{3,}ed (?:an?|the|his|her|its) ")
_HANGS = re.compile(
    r"(?:, [a-z]+|\bone|'ll \w+|\b(?:the|his|her|its) [A-Z]\w+|^(?:As|While|When|If|Although) [^,]+"
    r"|['’]s|, an? \w+|\bthe \w+est|\), [A-Z]\w+)$"
)
_DEBRIS = re.compile(
    # Markup, menus and addresses
    r"\.\.|…|\. \.|[|©®•·»«►→=<>{}\[\]_#@*\\^~\ufffd?]|https?:|www\.|\.(?:com|org|net|jpg)\b"
    r"| / | - .* - |^\w+:|\b[A-Z]{4,} [A-Z]{2,}\b"
    # Text that was run together, cut or wrongly decoded
    r"|[a-z]{2}[.,]?[A-Z][a-z]+ [a-z].*[a-z]{2}[A-Z]|\( ?[,;)]|\(/|[a-z]{3}\. [a-z]|[,:;]\."
    r"|[a-z]:[A-Z]|[a-z]- [a-z]|^[IVX]{2,} |"
    r"[a-z] (?:It|He|She|The|For|In|This) [a-z]|^[A-Z]\w+, \w+ed the |\d{8}|[âÃ][\x80-\xbf€]"
    # A page that speaks of itself
    r"|(?i:\b(?:click|cookies|subscribe|log ?in|sign up|copyright|website|newsletter|javascript"
    r"|quiz|trivia|jeopardy|flashcards|crossword|answers?|posted|photo|image|browser|wikipedia"
    r"|ratings and|reviews|isolated (?:on|over)"
    r"|read more|learn more|find out|here you can|this (?:page|site|article))\b)"
)
_ENGLISH = re.compile(  # Not "in", "is" or "was", which German or Dutch has too.
    r"\b(?:the|wh(?:at|ich|o|ose|ere|en|y)|how|this|these|his|she|it|and|with|from|that)\b", re.I
)
_PERSONAL = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur|[Yy]our?)\b|!")


def closed(sentence: str) -> str:
    """With a full stop, so that it does not run into whatever comes to follow it."""
    if not sentence[-1:].isalnum():
        return sentence
    return sentence + ("。" if is_chinese(sentence) else ".")


def split_web(text: str) -> list[str]:
    """Also splits where a search engine left text out. A sentence cut short ends in "…"."""
    sentences = []
    pieces = _GAP.split(text)
    for number, piece in enumerate(pieces, 1):
        found = split_prose(piece)
        if number > 1 and found and not opens_sentence(found[0]):
            found[0] = f"… {found[0]}"
        if found and not _ENDED.search(found[-1]):
            if number == len(pieces):
                found[-1] = closed(found[-1]) if _has_verb(found[-1].split()) else found[-1]
            else:
                found[-1] = _cut_back(found[-1])
        sentences += found
    return sentences


def opens_sentence(text: str) -> bool:
    """After a gap, a capital may only be a name in mid-sentence: a verb must follow it."""
    if (first := text.split()[0].strip('",').lower()) in FUNCTION_WORDS:
        return first not in ("which", "who", "and", "or", "also")
    if _HEADLESS.match(text):
        return False
    subject = _SUBJECT.match(text)
    return bool(subject and (is_verb(subject[1]) or subject[1] in _OPENS_OBJECT - {"that"}))


def _cut_back(fragment: str) -> str:
    """Without the bracket, quotation or function words that the cut left hanging."""
    if fragment.count("(") > fragment.count(")"):
        fragment = fragment.rpartition("(")[0]
    if fragment.count('"') % 2:
        fragment = fragment.rpartition('"')[0]
    # The last phrase is unfinished, unless it ends in a name, a number or a comma.
    if re.search(r" [a-z'-]+$", fragment) and (phrases := list(_PHRASE_START.finditer(fragment))):
        fragment = fragment[: phrases[-1].start()]
    tokens = fragment.split()
    while tokens and tokens[-1].rstrip(",") in FUNCTION_WORDS:
        tokens.pop()
    return " ".join(tokens).rstrip(",;:-") + " …"


def is_prose(sentence: str) -> bool:
    """Whether this is a statement, rather than a heading, a menu or a list."""
    body = sentence.removesuffix(" …")
    tokens = body.split()
    if not (5 <= len(tokens) <= 60 and re.match(r"[\"'“‘]?[A-ZÀ-Þ]|\d{4}'s ", body)):
        return False
    if (body == sentence and not _ENDED.search(body)) or _DEBRIS.search(body):
        return False
    if sum(map(body.count, '"“”')) % 2 or body.count("(") != body.count(")"):
        return False
    # What is left of a cut sentence must still say something, and not be a list.
    if body != sentence and (body.count(",") > 3 or is_verb(tokens[-1]) or _HANGS.search(body)):
        return False
    last = tokens[-1].removesuffix(".")
    if last in _NEVER_LAST or (last.istitle() and last.lower() in _ABBREVIATIONS - {"jr", "inc"}):
        return False
    lower = sum(token[0].islower() for token in tokens)
    return _has_verb(tokens) and lower >= 0.3 * len(tokens)


def is_english(text: str) -> bool:
    return _ENGLISH.search(text) is not None and not is_chinese(text)


def is_verb(word: str) -> bool:
    return (
        word in AUXILIARIES or word in IRREGULAR_VERBS or (word.islower() and word.endswith("ed"))
    )


def _has_verb(tokens: list[str]) -> bool:
    """Whether there seems to be a main verb. The "located" of "An island, located" is not one."""
    commas = 0
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        word = token.strip(',.;:"')
        commas += before.endswith(",")
        regular = word.islower() and word.endswith("ed")
        if regular and commas == 1 and before.endswith(","):
            continue
        if is_verb(word) and word not in ("be", "being", "been", "known", "written", "born"):
            return True
        if re.fullmatch("[a-z]+s", word) and word not in FUNCTION_WORDS and after in _OPENS_OBJECT:
            return True
    return False


def is_chatter(sentence: str) -> bool:
    """Whether a writer talks of themselves, or to the reader."""
    return _PERSONAL.search(sentence) is not None
