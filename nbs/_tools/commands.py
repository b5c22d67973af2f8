"""Run the terminal commands that the book shows, and write their output into its pages.

In a notebook's prose, a block of `sh` that starts with `riskratio-kb` and is followed by a block
of `text` is a command with its output. It must succeed, unless the next words are "The exit status
is" and a number. A block of `csv` that follows a file's name and a colon is a file for it to read.
"""

import io
import re
import shlex
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from riskratio_kb.app.cli import main

NBS = Path(__file__).resolve().parents[1]
FILE = re.compile(r"`([\w.]+)`:\n\n```csv\n([^`]*)```")
COMMAND = re.compile(
    r"```sh\nriskratio-kb (?P<words>.*)\n```\n\n```text\n(?P<output>(?s:.*?))```"
    r"(?:\n\nThe exit status is (?P<status>\d+))?"
)


def pages():
    """Return the notebooks that show a command with its output."""
    paths = (path for path in sorted(NBS.rglob("*.ipynb")) if path.parent.name[0] != ".")
    return [path for path in paths if '"```text\\n"' in path.read_text("utf-8")]


def run(words, folder):
    """Return the exit status of a command, and all that it prints."""
    with chdir(folder), redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
        try:
            status = main(shlex.split(words))
        except SystemExit as stop:  # after --help or --version
            status = stop.code
    return status, output.getvalue()


def rerun(prose, folder):
    """Return a cell's prose, with what its commands print when they are run in `folder`."""

    def with_output(shown):
        status, output = run(shown["words"], folder)
        if status != int(shown["status"] or 0):
            raise RuntimeError(f"{shown['words']} ended with {status}:\n{output}")
        start, end = shown.span("output")
        return prose[shown.start() : start] + output + prose[end : shown.end()]

    for name, content in FILE.findall(prose):
        Path(folder, name).write_text(content, "utf-8")
    return COMMAND.sub(with_output, prose)


if __name__ == "__main__":
    for page in pages():
        notebook = nbformat.read(page, as_version=4)
        with TemporaryDirectory() as folder:
            for cell in notebook.cells:
                if cell.cell_type == "markdown":
                    cell.source = rerun(cell.source, folder)
        nbformat.write(notebook, page)
