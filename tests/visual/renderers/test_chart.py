import sys

import pytest
from PIL import Image as Pillow

from solpi import InputError
from solpi_visual import compare, fit, render
from solpi_visual.renderers.renderer import renderer_for

CHART = """\
import matplotlib.pyplot as plt
figure, axes = plt.subplots(figsize=(4, 3))
axes.bar(["a", "b"], [3, 5], color="#2b6f77")
"""


@pytest.fixture(autouse=True)
def _python(monkeypatch):
    monkeypatch.setenv("SOLPI_PYTHON", sys.executable)


@pytest.mark.parametrize(
    ("ending", "size"),
    [
        ("", (400, 300)),
        ("plt.show()", (400, 300)),
        ("plt.show(); plt.figure(figsize=(2, 2)); plt.show()", (200, 200)),
        ("figure.savefig('own.pdf', dpi=50)", (200, 150)),
    ],
)
def test_a_matplotlib_script_is_drawn_as_it_would_save_itself(write, project, ending, size):
    assert render(write("chart.py", CHART + ending), "a.png").size == size
    assert sorted(path.name for path in project.iterdir()) == ["a.png", "chart.py"]


def test_init_watches_a_chart_at_its_own_size(write, solpi, project):
    from solpi.testing import ScriptedModel

    render(write("chart.py", CHART + "figure.savefig('c.png', dpi=300)"), "reference.png")
    assert solpi("init", "--scene", "chart.py", "--reference", "reference.png").code == 0
    model = ScriptedModel("Done.")
    model.run("solpi.yaml", project)
    assert "same" in model.requests[0].items[1].parts[-1].shown
    assert Pillow.open("render.png").convert("L").size == (1200, 900)


def test_any_command_will_do_if_it_writes_a_picture(write):
    render(write("chart.py", CHART + "figure.savefig('out/c.png')"), "reference.png")
    command = f"mkdir -p out && {sys.executable} chart.py"
    render("chart.py", "render.png", command=command)
    assert compare("reference.png", "render.png").verdict == "same"
    with pytest.raises(InputError, match=r"needs \{scene}"):
        fit("chart.py", "reference.png", command=command)


def test_a_charts_size_is_not_fitted(write):
    text = CHART + "figure.savefig('a.png', dpi=80)"
    found = renderer_for(write("chart.py", text)).numbers(text)
    assert [text[number.start] for number in found[:2]] == ["3", "5"]
    assert all(number.start < text.index("savefig") for number in found)
