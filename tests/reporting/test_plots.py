import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score
from sklearn.preprocessing import StandardScaler

from featurekit import FeaturekitError, FeaturekitWarning
from featurekit.api.results import run_of
from featurekit.reporting.figures.chart import _STYLE, drawing
from featurekit.reporting.figures.feature_map import project
from featurekit.reporting.figures.result_plots import split_scores


def test_figures_show_the_predictions(awkward):
    result = awkward.result
    frame = result.predictions("validation")
    counts = [int(text.get_text().split()[0]) for text in result.plot_confusion("validation").axes[0].texts]
    assert counts == confusion_matrix(frame["label"], frame["predicted"]).ravel().tolist()
    assert [text.get_text() for text in result.plot_roc("validation").axes[0].get_legend().get_texts()] == [
        f"{name}: AUC {roc_auc_score(frame['label'] == name, frame[f'p_{name}']):.3f}"
        for name in run_of(result).plan.classes
    ]
    said = run_of(result).predicted("validation")
    honest = said.target.cross_calibrated(said.cases, said.scores)
    curves = result.plot_calibration("validation").axes[0]
    lines, texts = curves.lines[1::2], curves.get_legend().get_texts()
    for name, column, line, text in zip(run_of(result).plan.classes, honest.T, lines, texts, strict=True):
        np.testing.assert_allclose(line.get_xdata(), np.sort(column).reshape(2, -1).mean(axis=1))
        assert np.mean(line.get_ydata()) == pytest.approx((frame["label"] == name).mean())
        assert re.fullmatch(rf"{re.escape(name)}: slope \S+, intercept -?\d\.\d\d", text.get_text())
    assert split_scores(run_of(result).plan, run_of(result).winner) == pytest.approx(
        [balanced_accuracy_score(fold["label"], fold["predicted"]) for _, fold in frame.groupby("fold")]
    )


def test_the_map_is_the_pca_of_the_training_images(awkward):
    features = awkward.store.load(awkward.result.headline.features)
    expected = PCA(2).fit(StandardScaler().fit_transform(features.X[features.splits == "train"]))
    projection = project(awkward.store.archive, run_of(awkward.result))
    np.testing.assert_allclose(projection.shares, expected.explained_variance_ratio_, rtol=0.02)


def test_every_plot_displays_and_leaves_matplotlib_as_it_was(awkward):
    result, before = awkward.result, matplotlib.rcParams.copy()
    charts = [result.plot_heat_map(), result.plot_folds(), result.plot_error_rates(), result.plot_map(awkward.store)]
    for chart in charts:
        assert ElementTree.fromstring(chart._repr_svg_()).tag.endswith("svg")
    charts[-1].canvas.print_figure(io.BytesIO(), format="png", bbox_inches="tight")  # as a notebook's backend does
    assert dict.items(matplotlib.rcParams) == dict.items(before)
    with pytest.raises(FeaturekitError, match="nothing was scored on 'elsewhere'"):
        result.plot_roc("elsewhere")


def test_a_label_falls_back_to_an_installed_font():
    label = "\u210a"  # a script g, which DejaVu Sans lacks and matplotlib's own STIX fonts have
    with drawing(1, 1, "") as (chart, axes):
        axes.set_xticks([0], [label])
    fallback = axes.get_xticklabels()[0].get_fontfamily()[2]
    assert ord(label) in font_manager.get_font(font_manager.findfont(fallback)).get_charmap()
    chart.picture("png")
    assert not chart.undrawable


def test_a_fallback_font_without_a_bold_face_is_not_logged(monkeypatch, caplog):
    monkeypatch.setitem(_STYLE, "font.family", [*_STYLE["font.family"], "cmr10"])  # it comes with matplotlib
    with drawing(1, 1, "A bold title") as (chart, _):
        pass
    chart.picture("svg")
    assert not caplog.records


def test_a_png_says_when_no_font_draws_a_label():
    label = "\U00050000"  # unassigned, so in no font
    with drawing(1, 1, "") as (chart, axes):
        axes.set_xlabel(label)
    assert label.encode() in chart.picture("svg")
    with pytest.warns(FeaturekitWarning, match="export figures as SVG"):
        chart.picture("png")


@pytest.mark.parametrize(("inches", "millimetres"), [(2, 85), (4, 130), (9, 175)])
def test_an_exported_figure_has_the_width_of_a_column(inches, millimetres):
    with drawing(inches, 1, "A title") as (chart, axes):
        axes.set_ylabel("Label")
    chart.without_title().fit_to_column()
    for kind in ("png", "tiff"):
        picture = Image.open(io.BytesIO(chart.picture(kind)))
        assert picture.info["dpi"] == pytest.approx((600, 600), abs=0.01)
        assert picture.width / 600 * 25.4 == pytest.approx(millimetres, abs=0.1)
    assert b"A title" not in chart.picture("svg")
    pdf = chart.picture("pdf")
    assert float(re.search(rb"MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) / 72 * 25.4 == pytest.approx(millimetres)
    assert b"/Type3" not in pdf


def test_a_result_imports_no_matplotlib_and_a_report_no_pyplot():
    script = (
        "import sys, featurekit.api.results; assert 'matplotlib' not in sys.modules;"
        "import featurekit.reporting.page; assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
