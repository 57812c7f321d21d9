"""The report, in a real browser with no network."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import treeio
from tests.corpus import case
from tests.inspection.models import EXAMPLES, HOSTILE, UNUSUAL, build, chain, changed, hostile, split
from tests.programs import program
from treeio.inspection import report as reporting
from treeio.runtime.scorer import Scorer

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--no-first-run", "--disable-sync"])


@pytest.fixture
def page(browser, tmp_path):
    """`page.show(html)` opens a page. Any error on it, or request that it makes, fails the test."""
    page, troubles = browser.new_page(offline=True), []
    page.on("pageerror", troubles.append)
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.url.startswith(("data:", "blob:", "file:")) or troubles.append(request))

    def show(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())

    page.show = show
    yield page
    page.close()
    assert troubles == []


def test_the_browser_shows_the_trees_of_the_dump(page):
    model = treeio.load(EXAMPLES / "delay.json")
    page.show(model.report().html)
    expect(page.locator("#browser summary")).to_have_count(15)

    page.locator("#browser details:not([open]) > summary").first.click()
    expect(page.locator("#browser summary")).to_have_count(17)
    page.fill("#tree", "41")
    page.click("#next")
    page.click("#expand")

    lines = model.dump(trees=42).split("\n\n")[1].splitlines()
    shown = page.locator("#browser summary, #browser .leaf").all_text_contents()
    assert len(shown) == len(lines)
    for text, line in zip(shown, lines, strict=True):
        condition, _, statistics = line.lstrip("| ").partition("  [")
        assert text.startswith(condition.split(" -> ")[0].split("{")[0])
        assert f"{statistics.split(',')[0]}," in text
    page.click("#collapse")
    expect(page.locator("#browser summary")).to_have_count(3)


def test_a_narrow_page_has_every_part_and_does_not_scroll_sideways(page):
    model, flights = treeio.load(EXAMPLES / "late.txt"), pl.read_csv(EXAMPLES / "flights.csv", n_rows=100)
    page.set_viewport_size({"width": 360, "height": 700})
    page.show(model.report(flights).html)

    page.select_option("#measure", "splits")

    expect(page.locator(".ranking:visible span").first).to_have_text("dest")
    expect(page.locator(".findings")).to_contain_text("read as zero")
    expect(page.locator("#splits figure")).to_have_count(9)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 8
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_names_stay_text(page):
    page.show(hostile().report().html)
    page.click("#expand")

    expect(page.locator("#browser")).to_contain_text(HOSTILE[3])
    for text in HOSTILE[0], HOSTILE[1], "{{ 7 * 7 }} &amp;":
        expect(page.locator("#features")).to_contain_text(text)
    assert page.evaluate("[window.pwned, document.scripts.length, document.images.length]") == [None, 2, 0]


def test_a_notebook_shows_results_as_text_and_the_report_at_work(page):
    model = hostile()
    results = model.summary(), model.importance(), model.trace(np.ones(9)), treeio.diff(model, chain(1)), model.report()

    page.show('<meta charset="utf-8">' + "".join(result._repr_html_() for result in results))

    expect(page.frame_locator("iframe").locator("#browser summary")).to_have_count(15)
    expect(page.locator("body > div").first).to_contain_text(HOSTILE[0])
    assert page.evaluate("[window.pwned, document.scripts.length, document.images.length]") == [None, 0, 0]


def test_a_thousand_trees_of_depth_6_make_a_small_file_and_a_light_page(page):
    node = 0.0
    for level in range(6):
        node = split(level, 0.0, node, node)
    model, rng = build(node), np.random.default_rng(0)
    trees = model.ensemble.trees.take(np.zeros(1000, int))
    noise = {name: rng.random(trees.n_nodes) * 1e4 for name in ("threshold", "cover", "gain")}
    trees = replace(trees, value=rng.normal(size=trees.value.shape), **noise)

    html = changed(model, trees=trees, round_start=np.arange(1001)).report().html
    page.show(html)
    expect(page.locator("#browser")).to_contain_text("tree 0")
    page.fill("#tree", "999")

    expect(page.locator("#browser")).to_contain_text("tree 999")
    assert len(html.encode()) < 5e6
    assert page.evaluate("document.querySelectorAll('*').length") < 2000


def test_a_long_chain_opens_a_stretch_at_a_time(page):
    page.show(chain(2000).report().html)
    expect(page.locator("#browser .leaf")).to_have_count(3)

    page.click("#expand")

    expect(page.locator("#browser .leaf")).to_have_count(100)


@pytest.mark.parametrize("case", UNUSUAL, ids=str)
def test_unusual_models_have_reports(case, page):
    model = case.load()

    page.show(model.report().html)

    expect(page.locator("#summary")).to_contain_text(model.ensemble.objective.name)
    expect(page.locator("#browser > *")).to_have_count(min(1, len(model.ensemble.trees)))


def test_what_is_left_out_is_said(monkeypatch):
    monkeypatch.setattr(reporting, "MOST_NODES", 100)
    linear = case("lightgbm", "4.7.0-linear")

    assert "The first 2 of 60 trees" in treeio.load(EXAMPLES / "late.txt").report().html
    assert "The rows cannot be explained" in linear.load().report(linear.rows()).html


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("values", "pictures"), [([np.nan, np.inf], 3), ([-1.7e308, 0, 1.7e308], 4)])
def test_rows_that_no_axis_can_hold_are_explained(values, pictures):
    assert chain(1).report(np.array(values)[:, None]).html.count("<img") == pictures


@pytest.mark.filterwarnings("error")
def test_a_row_with_infinite_contributions_is_left_out_of_the_pictures():
    golden = case("xgboost", "3.4.1-gblinear")
    model, rows = golden.load(), golden.rows()[:5].astype(float)
    rows[0] = np.inf

    assert "The highest score: row" in (page := model.report(rows).html)
    assert "The highest score: row 0" not in page
    with pytest.raises(treeio.InputError, match="Row 0 has an infinite contribution"):
        treeio.plots.plot_waterfall(model.explain(rows))


def test_one_scorer_serves_every_picture():
    with patch.object(Scorer, "__init__", autospec=True, side_effect=Scorer.__init__) as built:
        page = treeio.load(EXAMPLES / "delay.json").report(pl.read_csv(EXAMPLES / "flights.csv", n_rows=20)).html

    assert (page.count("<img"), built.call_count) == (8, 1)


def test_a_model_without_cover_is_explained_against_the_rows():
    assert "Exact interventional SHAP values" in chain(1).report(np.array([[-1.0], [1.0]])).html
