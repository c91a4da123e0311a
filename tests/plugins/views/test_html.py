import base64
from html.parser import HTMLParser

import numpy as np
import pytest

import plugfit as pf

X = np.arange(100.0, 110)
Y = 2 * X + 0.1 * np.random.default_rng(1).standard_normal(10)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.links = [], [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += [text.strip()] * bool(text.strip())


@pytest.fixture(scope="module")
def result():
    return pf.fit("a*x + b", X, Y, 0.1)


def test_the_fragment_gives_the_verdict_and_then_rounded_values(result):
    page = Page(result._repr_html_())
    assert page.text[0] == "Fit ok." and not {"html", "style", "img"} & set(page.tags)
    place = page.text.index("a")  # its error is 0.1/√82.5
    assert page.text[place + 1 : place + 4] == [f"{np.polyfit(X, Y, 1)[0]:.3f}", "±", "0.011"]
    for start in "Strong correlations: a with b -0.9996", "Errors: from the curvature":
        assert any(text.startswith(start) for text in page.text)


def test_flags_come_first():
    with pytest.warns(pf.FitWarning):
        flagged = pf.fit("a*x + b", X, Y, 0.001)
    assert Page(flagged._repr_html_()).text[:2] == ["Fit NOT ok:", flagged.flags[0]]


def test_doubts_about_samples_come_before_the_values(result):
    samples = pf.Samples({"a": X}, flags=["Too few <draws>."])
    text = Page(result.with_samples(samples)._repr_html_()).text
    assert text[:3] == ["Fit ok.", "Samples NOT ok:", "Too few <draws>."]


def test_the_page_holds_its_figures_and_links_to_nothing(result, tmp_path):
    result.with_samples(result.resample("simulate", 200, seed=1)).save(tmp_path / "fit")
    source = pf.load(tmp_path / "fit").html(tmp_path / "report.html", xlabel="time")
    page = Page(source)
    assert (tmp_path / "report.html").read_text("utf-8") == source
    assert len(page.links) == 2 and any(text.startswith("200 draws") for text in page.text)
    for link in page.links:
        assert base64.b64decode(link.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")


def test_a_page_leaves_no_figure_open(result):
    import matplotlib.pyplot as plt

    before = plt.get_fignums()
    result.html()
    assert plt.get_fignums() == before


def test_with_nothing_to_draw_the_page_has_no_figure():
    with pytest.warns(pf.FitWarning):
        unfitted = pf.fit_many("a*x", X, [Y, Y * np.nan], 0.1)[1]
    for result in pf.minimize(lambda a: (a - 1) ** 2, start={"a": 0}), unfitted:
        page = Page(result.html())
        assert "table" in page.tags and "img" not in page.tags


def test_names_stay_text():
    name = "</title><script>alert(1)</script><a href='x'>{0}"
    data = {name: pf.Data(X, Y, 0.1), "plain": pf.Data(X, Y, 0.1)}
    result = pf.Result(pf.fit_joint("a*x", data, shared=[]).solution, ok=False, flags=(name,))
    page = Page(result.with_samples(pf.Samples({name: X})).html(title=name))
    assert not {"script", "a"} & set(page.tags)
    assert page.text.count(name) == 3 and f"{name}_a" in page.text
