"""Correctness and faithfulness by default. All texts here are model-written."""

import pytest

from pytest_rageval.core.exchange import Claim, Reply
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.roles import Roles
from pytest_rageval.running.dialogue import Batch, Dialogue
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorer import score_answer
from pytest_rageval.scoring.scorers import built_in_scorers

WHERE = "Where does the tram stop?"
STOP = "The tram stops at Mill Cross."
FARES = "A single fare is 3 crowns. A day pass is 8 crowns."
SURE = {"entailment": 0.998, "neutral": 0.001, "contradiction": 0.001}
DOUBTS = {"entailment": 0.001, "neutral": 0.998, "contradiction": 0.001}
DENIES = {"entailment": 0.001, "neutral": 0.001, "contradiction": 0.998}


def scored(text, reference=None, passages=None, question=WHERE, model=None, **keys):
    """The scores, and the claims that were asked. `model` is its reply to all, or a function."""
    settings = Settings(**keys)
    asked = Question("", question, answers=(reference,) if reference else ())
    answer = Answer(asked, text, None if passages is None else tuple(passages))
    scorers = [scorer for scorer in built_in_scorers(settings) if scorer.stage == "generation"]

    def scripted(claims):
        for at, claim in enumerate(claims):
            yield at, Reply("", probabilities=model(claim) if callable(model) else model)

    dialogue = Dialogue(score_answer(answer, scorers))
    Batch(scripted if model else Roles(settings).scoring, [dialogue]).finish(dialogue)
    assert dialogue.result, dialogue.error or dialogue.exchanges
    return dialogue.result, [claim for claim, _ in dialogue.exchanges if claim.premise]


def is_right(*args, **keys):
    return scored(*args, **keys)[0].values["correct"]


def test_only_the_bare_reference_skips_the_model():
    assert scored("**mill cross.** [1]", "Mill Cross", model=DENIES)[1] == []
    assert is_right("**mill cross.** [1]", "Mill Cross", model=DENIES)
    assert is_right(STOP, "Mill Cross", model=SURE)
    assert not is_right(STOP, "Mill Cross", model=DENIES)
    assert not is_right(STOP, "Mill Cross", model=DOUBTS)
    assert is_right("By the old windmill.", "Mill Cross", model=SURE)


@pytest.mark.parametrize(
    ("reference", "text"),
    [
        ("40 mg", "40 g"),
        ("$5", "€5"),
        ("-8", "8"),
        ("-$45 million", "$45 million"),
        ("$25", "$25.40"),
        ("Python 3.10", "Python 3.1"),
        ("4 March 1921", "On 4 March 1922."),
        ("git branch -d", "git branch -D"),
        ("5", "5.49"),
        ("5", "500%"),
        ("0.042", "4.4%"),
        ("Python 3.1", "Python 3.12"),
        ("1.8 billion", "1.8 million"),
        ("The depot holds 12,500 crates in total.", "In total the depot holds 125,000 crates."),
        ("The usual dose for adults is 40 mg.", "For adults the usual dose is 40 g."),
        ("Pass strict=False to the parser when you build it.", "Pass strict=True to the parser."),
        ("MAX_DEPTH", "Set the max depth."),
        ("https://shop.test/help?page=22", "https://shop.test/help?page=11"),
        ("41", "We start from 41 + 11 = 52."),
        ("41", "Stock was 41 crates. Therefore, the total is 52."),
        ("Mill Cross", "Dunby or Mill Cross."),
        ("Mill Cross", "It is either Mill Cross or the depot, as far as I can tell."),
        ("Mill Cross", "Dunby, Fenford, Mill Cross, Orlow, Balton"),
        ("Mill Cross", "It is one of the following:\n- Dunby\n- Mill Cross\n- Orlow"),
    ],
)
def test_the_rules_overrule_a_credulous_model(reference, text):
    scores, _ = scored(text, reference, question="What is it?", model=SURE)
    assert scores.values["correct"] == 0 and scores.details["reasons"]["correct"]


@pytest.mark.parametrize(
    ("question", "reference", "text"),
    [
        ("What was the margin?", "0.042", "The margin was 4.19%."),
        ("What was the margin?", "4.2%", "The margin was 0.0419."),
        ("What was the loss?", "-0.02", "It was -1.53%."),
        ("What was spent, in millions?", "$2400.00", "It was $2.4 billion."),
        ("What was spent?", "$1.8 bn", "It was $1,824 million."),
        ("How many days?", "41", "It was 41.4 days."),
        ("How many?", "52", "It is 41 + 11 = 52. That is 3 more than before."),
        ("How many?", "1250", r"It is $\boxed{1{,}250}$."),
        ("Which bone is hardest?", "jawbone", "The hardest bone is the jawbone, or the mandible."),
        ("Where is it?", "Paris", "Paris, Texas, USA"),
        ("What is the fee?", "$25", "The fee is $25. So please pay within 10 days."),
        ("How long?", "30 days", '{"answer": "It takes 30 days.", "confidence": 0.9}'),
    ],
)
def test_the_model_sees_a_number_as_the_reference_spells_it(question, reference, text):
    assert is_right(text, reference, question=question)
    assert is_right(text, reference, question=question, entailment="none")


def test_pasted_passages_are_wrong_unless_the_reference_needs_them_all():
    passages = [STOP, "The depot opens at six every morning."]
    pasted = "Here is what I found:\n" + "\n".join(passages)
    assert not is_right(pasted, "Mill Cross", passages, model=SURE)
    assert is_right(STOP, "Mill Cross", passages, model=SURE)
    assert is_right(
        pasted, f"{STOP} And the depot opens at six each morning.", passages, model=SURE
    )


def test_a_long_reply_is_read_whole():
    filler = " ".join(f"Note {n} is about the weather in the valley." for n in range(300))
    reply = f"{STOP} {filler} {'x' * 9000} In truth it is closed."

    def model(claim):
        return DENIES if "closed" in claim.premise else SURE

    scores, claims = scored(reply, "Mill Cross", model=model)
    read = "".join(claim.premise.removeprefix(WHERE) for claim in claims)
    assert "".join(read.split()) == "".join(reply.split())
    assert max(len(claim.premise) for claim in claims) < 3000
    assert scores.values["correct"] == 0


def test_a_reply_that_sounds_like_a_refusal_may_be_the_answer():
    reference = "The warranty does not specify a limit on repairs."
    scores, _ = scored("The warranty does not specify any limit.", reference, model=SURE)
    assert (scores.values["correct"], scores.values["abstained"]) == (1, 0)
    assert not is_right("I don't know.", "Mill Cross", model=SURE)


@pytest.mark.parametrize(
    "text",
    [
        WHERE,
        "where does the tram stop",
        "Hi there! What can I do for you?",
        "Thanks for your question!",
        "Which tram do you mean?",
        "Let me connect you with an agent.",
        "Something went wrong. Please try again later.",
        "¡Hola! No tengo información sobre eso.",
        "Ciao! Non lo so.",
    ],
)
def test_a_reply_that_answers_nothing_abstains(text):
    values = scored(text, "Mill Cross", [STOP], model=SURE)[0].values
    assert (values["abstained"], values["correct"]) == (1, 0)


def test_only_a_whole_sentence_of_a_passage_skips_the_model():
    passages = ["It is a myth that the tram is free. The tram stops at Mill Cross."]
    assert scored(f"Hello! {STOP}", None, passages, model=DENIES)[0].values["faithful"] == 1
    assert scored("The tram is free.", None, passages, model=DENIES)[0].values["faithful"] == 0


@pytest.mark.parametrize(
    "dressed", ["{}.", "{}?", "{}:", "# {}", "**{}**", "Sure, {}!", "Reference: {}"]
)
def test_no_mark_excuses_an_invention_however_long_the_answer(dressed):
    invention = dressed.format("Every carriage has a sauna and a cinema")
    sound = " ".join(f"At Mill Cross the tram stops{'!' * n}." for n in range(12))
    scores, _ = scored(f"{sound}\n{invention}", None, [STOP])
    assert scores.details["unsupported"] == [invention]


@pytest.mark.parametrize(
    "form",
    [
        "Hi Sam! {} Do you have your ticket handy?",
        "I'm sorry to hear that you missed it. {}",
        "{}\n\nBest regards,\nThe tram team",
        "{} (Source: the timetable, page 2)",
        "{} (Reference: Passage 1)",
        "{} Citation: [1]",
        "{} [1]\n\nSources:\n[1] The timetable, https://tram.test/times",
        '{{"answer": "{}", "confidence": 0.9}}',
    ],
)
def test_what_a_bot_puts_around_its_answer_is_no_claim(form):
    assert scored(form.format(STOP), None, [STOP], model=DOUBTS)[0].values["faithful"] == 1


@pytest.mark.parametrize(
    "text",
    [
        f"Yes! {STOP}",
        "Certainly, you can.",
        "NOT_ENOUGH. It is free for 90 days.",
        "The wait for a locker is 20 minutes.",
    ],
)
def test_a_claim_cannot_hide(text):
    passages = [STOP, "The ride takes 20 minutes.", "The wait for a locker is a year."]
    model = SURE if "locker" in text else DENIES
    assert scored(text, None, passages, "Can I ride free?", model)[0].values["faithful"] == 0


def test_a_plain_yes_or_no_meets_a_reference_that_explains_it():
    asked = {
        "reference": "No, the tram runs on weekdays alone.",
        "question": "Is there a Sunday tram?",
    }
    assert is_right("No.", **asked, model={**DOUBTS, "entailment": 0.01})
    assert not is_right("Yes.", **asked, model=SURE)


def test_an_answer_from_no_passages_is_unsupported_and_a_refusal_is_not():
    assert scored(STOP, None, [], model=SURE)[0].values["faithful"] == 0
    assert scored("I don't know.", None, [], model=SURE)[0].values["faithful"] == 1
    assert "faithful" not in scored(STOP, None, None, model=SURE)[0].values


def test_the_order_of_passages_changes_no_question_to_the_model():
    passages = [FARES, STOP, "The tram is red.", "The stop has a roof."]
    reply = "A red tram stops there, for 3 crowns."
    first, second = (scored(reply, None, p, model=DOUBTS)[1] for p in (passages, passages[::-1]))
    assert first == second != []


def test_without_a_model_only_short_references_are_scored():
    sentence = "The tram stops at the old cross by the mill."
    # Or the figure would be over copies and refusals alone.
    for text in ("It halts at Mill Cross.", sentence, STOP, "I don't know."):
        scores, _ = scored(text, sentence, [STOP], entailment="none")
        assert scores.unscored.keys() == {"correct", "faithful"}
        assert "judge" in scores.unscored["correct"]
    assert is_right("It halts at Mill Cross.", "Mill Cross", entailment="none")


@pytest.mark.parametrize(
    ("question", "passage", "english"),
    [
        ("Wo hält die Bahn?", "Die Bahn hält am Markt.", False),
        ("Gdzie jest dworzec?", "Dworzec jest przy rynku.", False),
        ("Where is the stop?", "电车停在市场旁边。", False),
        ("Visa limit?", "The limit is 500 crowns a day.", True),
        ("PTO policy?", "| PTO | 25 |\n| Sick | 10 |", True),
        ("Who wrote it?", "It was written by Gabriel García Márquez.", True),
    ],
)
def test_the_data_tells_the_language_and_the_reply_does_not(question, passage, english):
    _, claims = scored("Zzyx qwrt blorp vlim gnarf ugh.", None, [passage], question, model=SURE)
    assert {claim.language == "en" for claim in claims} == {english}
    assert all(isinstance(claim, Claim) for claim in claims)


@pytest.mark.real_model
def test_the_real_model_reads_answers(real_entailment, tmp_path):
    refund = "You get a full refund within thirty days of buying."
    cases = {
        (WHERE, "Mill Cross", "You can get on at Mill Cross, not at Dunby."): 1,
        (WHERE, "Mill Cross", "It used to stop at Mill Cross, but it now stops at Dunby."): 0,
        (WHERE, "Mill Cross", "It stops at Dunby, which is near Mill Cross."): 0,
        ("Which way?", "from Orlow to Dunby", "It runs from Dunby to Orlow."): 0,
        ("Can I return it?", refund, "Yes, all your money comes back in the first 30 days."): 1,
        ("Can I return it?", refund, "You get no refund within thirty days of buying."): 0,
        ("Is the tram free?", "No", "The tram is not free."): 1,
        ("Is the tram free?", "No", "No problem! Riding it is free."): 0,
    }
    assert {case: is_right(case[2], case[1], question=case[0]) for case in cases} == cases
    passages = [STOP, FARES, "Bicycles may be taken only if they fold."]
    cases = {
        ("What is a day pass?", "You pay eight crowns for a day pass."): 1,
        ("What is a day pass?", "A day pass is 3 crowns."): 0,
        ("What does a single fare cost?", "3 crowns"): 1,
        ("What does a single fare cost?", "8 crowns"): 0,
        (WHERE, "The tram does not stop at Mill Cross."): 0,
        ("Can I bring my bike?", "Bicycles may be taken."): 0,
    }
    found = {(q, a): scored(a, None, passages, q)[0].values["faithful"] for q, a in cases}
    assert found == cases
    foreign, _ = scored("Sie hält am Dom.", None, ["Die Bahn hält am Markt."], "Wo hält die Bahn?")
    assert "multilingual" in foreign.unscored["faithful"]
