"""Run a matplotlib script, and save its last figure as it would, but to our file.

This runs in the user's Python, so it imports nothing of solpi.
"""

import runpy
import sys
from pathlib import Path
from typing import Any


def main(script: str, output: str) -> None:
    sys.argv, sys.path[0] = [script], str(Path(script).absolute().parent)
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot
    from matplotlib.figure import Figure

    save, saved = Figure.savefig, set[Figure]()

    def save_to_output(figure: Figure, *place: Any, **options: Any) -> None:
        if hasattr(place[0] if place else options.get("fname"), "write"):
            save(figure, *place, **options)  # The script may read its own buffer back.
        kept = {k: v for k, v in options.items() if k not in ("fname", "metadata", "pil_kwargs")}
        kept.update(format="png", backend=None)
        save(figure, output, **kept)
        saved.add(figure)

    def show(*args: Any, **options: Any) -> None:
        if pyplot.get_fignums() and pyplot.gcf() not in saved:
            pyplot.savefig(output)
        pyplot.close("all")  # As closing their windows would.

    Figure.savefig, pyplot.show = save_to_output, show  # type: ignore[assignment]
    runpy.run_path(script, run_name="__main__")
    if not saved:
        show()


if __name__ == "__main__":
    main(*sys.argv[1:])
