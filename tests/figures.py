"""Read back what a figure shows."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np

AWKWARD = ["$\\nosuch$", "_hidden", "cost in $ and $", "a\\$b", "<b>&amp;", "50% #1 {x}^2"]


def drawn(item, **options):
    return item.plot(pyplot=False, **options).axes


def marks(ax, marker):
    """The points of all the lines with this marker."""
    return np.concatenate(
        [np.empty((0, 2))] + [n.get_xydata() for n in ax.lines if n.get_marker() == marker]
    ).T


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label() == label)
    return np.asarray(found.get_xdata(), float), np.asarray(found.get_ydata(), float)


def dots(ax):
    """The filled round markers, of all series."""
    own = [n for n in ax.lines if n.get_marker() == "o" and str(n.get_mfc()) != "none"]
    return np.concatenate([line.get_xydata() for line in own]).T


def words(figure):
    """Each piece of text as it is rendered. Mathtext comes apart, or raises if it is invalid."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    texts = ElementTree.fromstring(file.getvalue()).iterfind(".//{*}text")
    return [(text.text or "").strip("\u200b") for text in texts]
