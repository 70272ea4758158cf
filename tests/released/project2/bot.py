"""A pipeline, a model and a judge. None of their replies depends on a prompt's instructions."""

import json
import re
import zlib
from pathlib import Path

ROWS = [json.loads(line) for line in Path(__file__).with_name("help.jsonl").read_text().splitlines()]
ID = {row["question"]: row["id"] for row in ROWS}
PAGE = {row["id"]: row["contexts"][0] for row in ROWS if row["contexts"]}
# The pages that the search finds, and the answer.
SCRIPT = {
    "library": (["library"], "Wednesday"),
    "ferry": (["fee", "ferry"], "The ferry leaves from Cinder Quay."),
    "warranty": (["warranty", "post"], "It lasts two years. It also covers trips to the moon."),
    "fee": (["fee"], "It is 9 euros."),
    "mend": (["library"], "On the moon."),
    "post": ([], "I don't know."),
    "returns": (["returns"], "Print a label from your account page and hand the parcel in."),
    "password": (["post", "fee", "password"], "Use the link for forgotten logins."),
    "cancel": (["returns"], "That one beats me."),
    "pool": ([], "I don't know."),
    "owner": (["ferry"], "A man from the moon."),
}


def answer(question):
    pages, text = SCRIPT[ID[question]]
    return text, [PAGE[page] for page in pages]


def model(messages):
    last = messages[-1]["content"]
    kind, asked = re.findall(r"^(Claim|Question): (.*)", last, re.MULTILINE)[-1]
    passages = dict(re.findall(r"^(\[\d+\]) (.*)", last, re.MULTILINE))

    def pick(choices):
        return choices[zlib.crc32(" ".join([asked, *passages.values()]).encode()) % len(choices)]

    if kind == "Claim":
        return pick(["SUPPORTED [1]", "REFUTED [2]", "NOT_ENOUGH", "SUPPORTED [3]"])
    for number, text in passages.items():
        if asked in ID and text == PAGE.get(ID[asked]):
            return f"{SCRIPT[ID[asked]][1]} {number}"
    if asked in ID:
        return pick(["NOT_ENOUGH", "NOT_ENOUGH", "On the moon. [1]"])
    return pick(["NOT_ENOUGH", *(f"{text} {number}" for number, text in passages.items())])


def judge(messages):
    last = messages[-1]["content"]
    if "refusal?" in last:
        return "Yes" if "beats me" in last else "No"
    return "No" if re.search("moon|beats me|9 euros", last) else "Yes"
