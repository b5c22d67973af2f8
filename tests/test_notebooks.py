"""Run every chapter as `nbdev-test` does, each in a process of its own. Their examples assert."""

import gc
import multiprocessing
import pkgutil
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbdev.test
import nbformat
import numpy as np
import pytest

import riskratio_kb

NBS = Path(__file__).parents[1] / "nbs"
CHAPTERS = [
    path
    for path in sorted(NBS.rglob("*.ipynb"))
    if ".ipynb_checkpoints" not in path.parts and "benchmark" not in path.stem
]
LIBRARIES = ["nbdev.test", "fastcore.test", "matplotlib.pyplot", "mpmath", "pandas", "scipy.stats"]
LIBRARIES += ["matplotlib.backends.backend_agg", "IPython.core.magics.execution", "sqlite3"]
MODULES = [each.name for each in pkgutil.walk_packages(riskratio_kb.__path__, "riskratio_kb.")]


def passes(path):
    """Run a notebook in a fresh copy of a process that has done nothing but import."""
    if "forkserver" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(LIBRARIES + MODULES)
    else:
        context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, initializer=gc.freeze) as pool:
        return pool.submit(nbdev.test.test_nb, path, profile=False).result()[0]


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.relative_to(NBS).as_posix())
def test_chapter(path, tmp_path):
    if path.parent.name == "00_guides":  # a guide saves its results in the folder where it runs
        path = Path(shutil.copy(path, tmp_path))
    if path.stem == "01_reference" and np.finfo(np.longdouble).eps > 1e-18:
        pytest.skip("the slow reference needs a long double that is longer than a double")
    assert passes(path), "the traceback is under 'Captured stderr'"


def test_a_false_assertion_fails_its_chapter(tmp_path):
    for name, claim in ("true", "assert risk == 0.1"), ("false", "assert risk == 0.2"):
        cells = [nbformat.v4.new_code_cell(source) for source in ("risk = 2 / 20", claim)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / f"{name}.ipynb")
    assert passes(tmp_path / "true.ipynb") and not passes(tmp_path / "false.ipynb")


def test_a_chapter_leaves_nothing_behind_for_the_next(tmp_path):
    source = "import riskratio_kb as rk\nassert not hasattr(rk, 'mark')\nrk.mark = 1"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    nbformat.write(notebook, path := tmp_path / "marks.ipynb")
    assert passes(path) and passes(path)
