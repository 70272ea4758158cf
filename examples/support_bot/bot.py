"""A stand-in for your system: it quotes the help page that shares most words with the question."""

import re

PAGES = [
    "A refund reaches your card within five days.",
    "Invoices are sent on the first day of each month.",
    "You can pay by card or by bank transfer.",
    "The Team plan costs 12 euros a month.",
    "A parcel to Norway takes six days.",
    "Shipping is free on orders above 40 euros.",
    "The tracking number is in your confirmation email.",
    "A lost parcel is replaced after two weeks.",
]


def words(text):
    return set(re.findall(r"\w{3,}", text.lower()))


def answer(question):
    page = max(PAGES, key=lambda page: len(words(page) & words(question)))
    return f"Thank you for asking. {page}", [page]
