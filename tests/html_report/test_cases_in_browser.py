import pytest

from pytest_rageval.core.metrics import Auroc, Figure
from pytest_rageval.runs.results import Miss

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=120_000)

ALL = ["quiz/2/easy", "quiz/1/easy", "quiz/1/hard", "quiz/1/long", "other/1/easy"]


def lists(page, ids):
    rows = page.locator("#case-list button")
    expect(rows).to_have_count(len(ids))
    for at, case in enumerate(ids):
        expect(rows.nth(at)).to_have_attribute("data-case", case)


def shows(page, case):
    expect(page.locator("#case h3 + p")).to_contain_text(case)


def choose(page, case):
    page.click(f'[data-case="{case}"]')
    shows(page, case)


@pytest.fixture(params=[390, 1280])
def page(request, open_report, sample):
    return open_report(*sample.run(), width=request.param)


def test_a_filter_a_search_and_a_case_survive_a_reload_and_a_link(page):
    page.select_option("[name=suite]", "quiz")
    page.fill("[name=text]", "paris")
    choose(page, "quiz/1/hard")
    page.click("nav >> text=Gates")
    expect(page.locator("#gates-title")).to_be_in_viewport()
    page.click("nav >> text=Cases")
    link = page.url
    for come_back in (page.reload, lambda: (page.goto("about:blank"), page.goto(link))):
        come_back()
        lists(page, ALL[1:4])
        shows(page, "quiz/1/hard")
        assert page.input_value("[name=suite]") == "quiz"
        assert page.input_value("[name=text]") == "paris"
        expect(page.locator("#case h3")).to_be_in_viewport()


def test_a_reload_on_a_phone_keeps_the_theme_and_the_open_case(page):
    page.set_viewport_size({"width": 390, "height": 600})
    choose(page, "quiz/1/hard")
    expect(page.locator("#case h3")).to_be_in_viewport()
    page.click("#theme")
    page.reload()
    shows(page, "quiz/1/hard")
    expect(page.locator("#case h3")).to_be_in_viewport()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_link_that_scrolls_takes_the_focus_along(page):
    for link, section in [(".causes a", "#cases"), ("nav a:text-is('Gates')", "#gates")] * 2:
        page.focus(link)
        page.keyboard.press("Enter")
        expect(page.locator(section)).to_be_focused()
        page.keyboard.press("Tab")
        assert page.locator(f"{section} :focus").count() == 1


@pytest.mark.parametrize("width", [390, 1280])
def test_curly_and_straight_quotes_find_each_other(open_report, sample, width):
    replies = ["I don\u2019t know.", "I don't know.", "Know I don't."]
    records = [sample.record(n, reply=reply) for n, reply in enumerate(replies)]
    page = open_report(sample.summary(), records, width=width)
    for text in ("\u201cdon\u2019t know\u201d", '"don\'t know"'):
        page.fill("[name=text]", text)
        lists(page, ["quiz/0/easy", "quiz/1/easy"])
        expect(page.locator("#case .hit")).to_have_text("don\u2019t know")
        page.click("[type=reset]")
        expect(page.locator("#case-list button")).to_have_count(3)


@pytest.mark.parametrize("width", [390, 1024, 1280])
def test_each_runs_details_stay_by_their_labels_and_on_the_screen(open_report, sample, width):
    long = "a_value_with_a_very_long_name_" * 3
    now, before = (sample.record(1, values=v) for v in ({"new": 0.25, long: 0.5}, {long: 0.75}))
    page = open_report(sample.summary(), [now], [before], width=width)
    cells = page.locator("#case .facts tr > *")
    expect(cells).to_have_text(["", "Baseline", "This run", "new", "", "0.25", long, "0.75", "0.5"])
    assert page.locator("#case").evaluate("pane => pane.scrollWidth <= pane.clientWidth")
    assert cells.last.evaluate("cell => cell.getBoundingClientRect().right") <= width


def test_back_undoes_one_step_and_typing_is_one_step(page):
    page.click('.heat [data-name="quiz.easy.accuracy"] a')
    expect(page.locator("#filters")).to_be_in_viewport()
    choose(page, "quiz/1/easy")
    page.locator("[name=text]").press_sequentially("peru")
    lists(page, ALL[:1])
    page.go_back()
    lists(page, ALL[:2])
    shows(page, "quiz/1/easy")
    assert page.input_value("[name=text]") == ""
    page.go_back()
    shows(page, "quiz/2/easy")
    page.go_back()
    lists(page, ALL)
    page.go_forward()
    lists(page, ALL[:2])


def test_a_link_to_what_the_run_lacks_shows_nothing_else_in_its_place(page):
    page.goto(f"{page.url}#cases?metric=gone&show=constructor&case=quiz/9/easy")
    expect(page.locator("#case")).to_contain_text("no case quiz/9/easy")
    lists(page, [])
    assert page.input_value("[name=metric]") == "gone"


def test_search_takes_words_in_any_order_and_marks_them(page):
    page.fill("[name=text]", "peru  BELIEVE")
    lists(page, ALL[:1])
    assert set(page.locator("#case .hit").all_inner_texts()) == {"Peru", "believe"}
    expect(page.locator("#case-list .hit")).to_have_text(["Peru", "Peru"])
    page.fill("[name=text]", '"peru of"')
    lists(page, [])
    page.fill("[name=text]", '"of peru"')
    lists(page, ALL[:1])


@pytest.mark.parametrize("width", [390, 1280])
def test_rows_show_the_question(open_report, sample, width):
    record = sample.record("9f3a61c0", "Documents: many", question="When does the pool open?")
    page = open_report(sample.summary(), [record], width=width)
    row = page.inner_text("#case-list")
    assert "When does the pool open?" in row and "9f3a61c0" not in row
    assert page.inner_text("#case h3") == "When does the pool open?"


def test_each_filter(open_report, sample):
    page = open_report(*sample.run())
    for name, value, ids in [
        ("suite", "other", ["other/1/easy"]),
        ("outcome", "foil", ["quiz/2/easy"]),
        ("status", "overflow", ["quiz/1/long"]),
        ("show", "worse", ["quiz/2/easy"]),
        ("show", "better", ["quiz/1/hard"]),
        ("show", "changed", ["quiz/2/easy", "quiz/1/hard"]),
        ("show", "missed", ["quiz/2/easy", "quiz/1/long", "other/1/easy"]),
        ("metric", "quiz.easy.accuracy", ["quiz/2/easy", "quiz/1/easy"]),
        ("metric", "quiz.hard_minus_easy.gap", ALL[:3]),
        # Only cases with its value count, and an overflow is missing from it.
        ("metric", "quiz.known.slip_rate", ["quiz/1/easy", "quiz/1/long"]),
    ]:
        page.select_option(f"[name={name}]", value)
        lists(page, ids)
        page.select_option(f"[name={name}]", "")
        lists(page, ALL)


def test_search_reads_prompts_and_both_replies_and_joins_other_filters(open_report, sample):
    page = open_report(*sample.run())
    for text, ids in [
        ("zEBRA", ALL[4:]),
        ("I believe", ALL[:1]),
        (".*", []),
        ("1/easy", ALL[1::3]),
    ]:
        page.fill("[name=text]", text)
        lists(page, ids)
    page.select_option("[name=suite]", "quiz")
    lists(page, ["quiz/1/easy"])
    expect(page.locator("#case-count")).to_have_text("1 of 5 cases")
    page.click("[type=reset]")
    lists(page, ALL)


def test_figures_lead_to_their_cases(open_report, sample):
    page = open_report(*sample.run())
    page.click('.heat [data-name="quiz.hard.accuracy"] a')
    lists(page, ["quiz/1/hard"])
    page.get_by_text("1 case got worse").click()
    lists(page, ["quiz/2/easy"])


def test_an_auroc_leads_to_both_of_its_classes(open_report, sample):
    metric = Auroc("quiz.auroc", "score", {"kind": "a"}, {"kind": "b"})
    summary = sample.summary([metric], [Figure(metric.name, 0.5, 0, 1, 1, "m")])
    page = open_report(summary, [sample.record(1, kind=kind) for kind in "abc"])
    page.click(".forest a")
    lists(page, ["quiz/1/a", "quiz/1/b"])


def test_both_runs_stand_side_by_side_with_the_edit_marked(open_report, sample):
    page = open_report(*sample.run())
    replies = page.locator("#case .reply")
    expect(replies).to_have_text(["Lima, I believe", "Cusco"])
    before, now = (reply.bounding_box() for reply in replies.all())
    assert before["y"] == now["y"] and before["x"] + before["width"] < now["x"]
    expect(page.locator(".expected")).to_have_text("Lima")
    expect(page.locator(".prompt mark")).to_have_text(["Cusco"])
    choose(page, "quiz/1/hard")
    expect(page.locator(".prompt")).to_have_text(["An older prompt", "A newer prompt"])
    choose(page, "quiz/1/easy")  # the baseline had another item under this id
    expect(replies).to_have_text(["Paris"])


@pytest.mark.parametrize("width", [390, 1280])
def test_a_baseline_file_gives_the_outcome_without_a_reply(open_report, sample, width):
    summary, records, _ = sample.run()
    page = open_report(summary, records, width=width)
    sides = page.locator("#case .sides").first.locator("> div")
    expect(sides).to_have_text(["Result: baselinescore 1 right", "Result: this runscore 0 foil"])
    expect(page.locator("#case")).to_contain_text("baseline kept no reply")
    expect(page.locator("#case .reply")).to_have_text(["Cusco"])


def test_the_last_exchange_is_open_and_earlier_ones_are_folded(open_report, sample):
    first = sample.record(1, "Closed book?", "Lima").exchanges[0]
    last = {**sample.record(1, "Open book?", "Cus").exchanges[0], "finish": "length"}
    last |= {"probabilities": {"Lima": 0.25, "Cusco": 0.75}, "passages": ["About Peru"]}
    page = open_report(sample.summary(), [sample.record(1, exchanges=[first, last])])
    shown = page.inner_text("#case")
    for part in ("Open book?", "limit of 8 tokens", "Lima 0.25 · Cusco 0.75", "About Peru"):
        assert part in shown
    assert "Closed book?" not in shown
    page.click("#case summary")
    assert "Closed book?" in page.inner_text("#case")
    page.fill("[name=text]", "closed")
    expect(page.locator("#case .hit")).to_be_visible()


def test_shortening_is_said_and_counted(open_report, sample):
    page = open_report(sample.summary(), [sample.record(1, "x" * 4_000_000)])
    assert page.text_content(".prompt").count("x") == 12_000
    assert page.inner_text(".gap") == "3,988,000 characters left out here: see records.jsonl"


def test_cases_without_a_model_come_last_and_left_out_details_are_counted(open_report, sample):
    free = sample.record(1, exchanges=(), values={f"v{n}": 0.5 for n in range(45)})
    page = open_report(sample.summary(), [free, sample.record(2, reply="")])
    expect(page.locator("#case-list .quiet")).to_have_text(["(empty reply)", "right"])
    choose(page, free.case)
    expect(page.locator(".gap")).to_contain_text("5 details left out")


def test_the_arrow_keys_walk_the_list(open_report, sample):
    page = open_report(*sample.run())
    page.focus("[type=reset]")
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    shows(page, ALL[1])


def test_ten_thousand_cases_make_a_page_of_few_elements(open_report, sample):
    records = (sample.record(n, f"Prompt number {n}.", f"Reply {n}.") for n in range(10_000))
    worse = [Miss(sample.record(7777), ["it fell"])]
    page = open_report(sample.summary(cases=10_000, worse=worse), records)
    assert page.locator("*").count() < 1000
    expect(page.locator(".reply")).to_have_text("Reply 7777.")
    page.click("#next")
    expect(page.locator(".reply")).to_have_text("Reply 49.")
    page.reload()
    expect(page.locator("#page")).to_have_text("51 to 100")
    page.fill("[name=text]", "number 9999.")
    lists(page, ["quiz/9999/easy"])
    expect(page.locator(".reply")).to_have_text("Reply 9999.")


@pytest.mark.parametrize("width", [390, 1280])
def test_only_the_unsupported_sentences_that_are_marked_are_counted(open_report, sample, width):
    marked, reworded = "It is <b>on</b> Mars.", "It has two moons."
    details = {"highlight": ["Paris"], "unsupported": [marked, reworded]}
    record = sample.record(1, reply=f"Paris. {marked} It has *two* moons.", details=details)
    page = open_report(sample.summary(), [record], width=width)
    expect(page.locator("#case .unsupported mark")).to_have_text([marked])
    expect(page.locator("#case")).to_contain_text("1 sentence that the passages do not support")
    expect(page.locator("#case .problem")).to_have_text(reworded)
