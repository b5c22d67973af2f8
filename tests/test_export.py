"""The package is what the notebooks make of it, its imports point one way, and links hold."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import nbformat
import pytest
from nbdev.export import nb_export

ROOT = Path(__file__).parents[1]
NOTEBOOKS = [p for p in sorted(ROOT.glob("nbs/**/*.ipynb")) if ".ipynb_checkpoints" not in p.parts]


def modules(package):
    return {
        path.relative_to(package).as_posix(): re.sub(
            r"(?<![^ ])[^ ]*/nbs/", "nbs/", path.read_text(encoding="utf-8")
        )
        for path in package.rglob("*.py")
        if path.name not in ("__init__.py", "_modidx.py")
    }


def dead_links(text, folder):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)[^)]*\)", text)
    return [target for target in targets if not (folder / target).exists()]


def test_the_package_is_the_export_of_the_notebooks(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    for path in NOTEBOOKS:
        nb_export(str(path), lib_path=tmp_path / "riskratio_kb")
    assert modules(ROOT / "riskratio_kb") == modules(tmp_path / "riskratio_kb")


@cache
def our_modules():
    """Return the syntax tree of each module, by its name within the package."""
    return {
        path.removesuffix(".py").replace("/", "."): ast.parse(text)
        for path, text in modules(ROOT / "riskratio_kb").items()
    }


def our_imports(module, tree):
    """Yield the local and the full name of all that a module imports from us, however late."""
    package = f"riskratio_kb.{module}".rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            source = ""
            if isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package) + "."
            for alias in node.names:
                top, _, name = (source + alias.name).partition(".")
                if top == "riskratio_kb" and name:
                    yield alias.asname or alias.name, name


def part_of(name):
    return name.partition(".")[0]


def test_imports_point_down():
    floors = ["numerics", "core", "report", "distributions", "priors", "exact posteriors mcmc"]
    floors += ["diagnosis", "io datasets", "pooling", "adjusting", "decisions", "documents", "app"]
    floor = {name: height for height, names in enumerate(floors) for name in names.split()}
    faults = []
    for module, tree in our_modules().items():
        own = part_of(module)
        beside = {"io", "datasets"} if own in ("io", "datasets") else {own}
        used = {part_of(name) for _, name in our_imports(module, tree)} - beside
        faults += [f"{module} imports {part}" for part in used if floor[part] >= floor[own]]
    assert not faults, "\n".join(faults)


def test_there_is_no_circle_of_imports():
    trees, graph = our_modules(), TopologicalSorter()
    for module, tree in trees.items():
        for _, name in our_imports(module, tree):
            graph.add(module, name if name in trees else name.rpartition(".")[0])
    graph.prepare()  # raises an error that lists the modules of a circle


def test_methods_stand_in_their_classes():
    faults = [
        f"{module}.{node.name}"
        for module, tree in our_modules().items()
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and "self" in [each.arg for each in node.args.posonlyargs + node.args.args]
    ]
    assert not faults, "\n".join(faults)


def test_private_names_stay_in_their_part_of_the_package():
    faults = []
    for module, tree in our_modules().items():
        imported = dict(our_imports(module, tree))
        used = list(imported.values())
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) in imported:
                used.append(f"{imported[ast.unparse(node.value)]}.{node.attr}")
        foreign = [name for name in used if part_of(name) != part_of(module)]
        private = [name for name in foreign if re.fullmatch(r"[a-z_.]+\._[^_]\w*", name)]
        faults += [f"{module} uses {name}" for name in private]
    assert not faults, "\n".join(faults)


def test_top_level_imports_of_our_modules_are_relative():
    absolute = re.compile(r"^(from|import) riskratio_kb\b", re.MULTILINE)
    found = [path for path, text in modules(ROOT / "riskratio_kb").items() if absolute.search(text)]
    assert not found, "nbdev makes an import relative only if it fits on one line"


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted(ROOT.glob("nbs/reference/*.md"))], ids=lambda p: p.name
)
def test_a_markdown_file_has_alt_text_and_its_links_lead_somewhere(path):
    text = path.read_text(encoding="utf-8")
    assert "![](" not in text and "<img" not in text
    assert dead_links(text, path.parent) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_clean_and_its_links_lead_somewhere(path):
    for cell in nbformat.read(path, as_version=4).cells:
        assert cell.get("execution_count") is None
        for output in cell.get("outputs", []):
            assert output.output_type != "error" and "Warning" not in output.get("text", "")
        if cell.cell_type == "markdown":
            assert dead_links(cell.source, path.parent) == []
