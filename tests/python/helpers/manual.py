"""The examples of the README and the pages under docs/."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    """The calls of `raysum`, as scripts: those of one block together, and each in a table or transcript alone.

    `raysum demo` is left to `make demo`.
    """
    blocks = ["\n".join(re.findall(r"^raysum (?!demo).*", block, re.MULTILINE)) for block in examples(page, "sh")]
    text = PAGES[page].read_text()
    return [*filter(None, blocks), *re.findall(r"(?:\| `|^\$ )(raysum [^`\n]* -o [^`\n]*)", text, re.MULTILINE)]


def launch(page):
    """The number of ranks, and the arguments for Python, of the page's call of mpirun."""
    (block,) = (block for block in examples(page, "sh") if block.startswith("mpirun"))
    ranks, program, arguments = re.match(r"mpirun --bind-to none -n (\d+) (python|raysum) ([^#]*)", block).groups()
    return int(ranks), *(["-m", program] if program == "raysum" else []), *arguments.split()
