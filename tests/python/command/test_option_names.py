"""Messages name an option as its user types it: ``rows=`` in Python, and ``--rows`` in the command."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import raysum
from raysum import _arguments
from raysum._command import parser
from raysum._errors import ArgumentError, ArgumentTypeError, option, spelt_as

PACKAGE = Path(raysum.__file__).parent
FLAGS = parser.make()[1]
#: The command prints no message of these.
PYTHON_ONLY = {"astra", "_frameworks", "torch.py"}


def message_strings(node):
    """The string constants in a syntax tree, apart from docstrings and what `repr` shows."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if not is_docstring and not (isinstance(node, ast.FunctionDef) and node.name == "__repr__"):
        for child in ast.iter_child_nodes(node):
            yield from message_strings(child)


def literal_options(source):
    names = "|".join(flag.removeprefix("--").removeprefix("no-").replace("-", "_") for flag in FLAGS)
    pattern = re.compile(rf"(?<![^\s(])(?:{names})=")
    return [
        (node.lineno, found) for node in message_strings(ast.parse(source)) for found in pattern.findall(node.value)
    ]


def test_no_message_spells_an_option_literally():
    assert literal_options('"""rows="""\nprint(f"{x}. Pass preview=False, or shape=.")') == [(2, "preview=")]
    found = [
        f"{file.relative_to(PACKAGE)}:{line}: {name}"
        for file in sorted(PACKAGE.rglob("*.py"))
        if file.relative_to(PACKAGE).parts[0] not in PYTHON_ONLY
        for line, name in literal_options(file.read_text())
    ]
    assert not found, "Write these with raysum._errors.option:\n" + "\n".join(found)


@pytest.mark.parametrize(
    ("arguments", "in_python", "in_the_command"),
    [
        (["axis_column"], "axis_column=", "--axis-column"),
        (["force", True], "force=True", "--force"),
        (["preview", False], "preview=False", "--no-preview"),
        (["method", "sirt"], "method=sirt", "--method sirt"),
        (["relaxation"], "relaxation=", "relaxation="),
    ],
)
def test_an_option_is_a_flag_only_in_the_command(arguments, in_python, in_the_command):
    with spelt_as(FLAGS):
        assert option(*arguments) == in_the_command
    assert option(*arguments) == in_python


@pytest.mark.parametrize(
    ("value", "kind", "base"), [(0, ArgumentError, ValueError), ("8G", ArgumentTypeError, TypeError)]
)
def test_a_refusal_carries_its_argument(value, kind, base):
    with pytest.raises(base, match=r"^memory_limit is") as refusal:
        _arguments.byte_count("memory_limit", value)
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (type(copy), copy.argument) == (kind, "memory_limit")
    with spelt_as(FLAGS):
        assert str(copy).startswith(f"--memory-limit is {value!r}, but must be")


def test_a_refusal_that_quotes_a_value_carries_its_argument():
    with pytest.raises(ArgumentError, match=r"^angles=0:180:0 needs the number of views") as refusal:
        raysum.io.read_angles("0:180:0")
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert copy.argument == "angles"
    with spelt_as(FLAGS):
        assert str(copy).startswith("--angles 0:180:0 needs")


def test_a_refusal_of_one_element_carries_its_argument():
    with pytest.raises(ArgumentError, match=r"^angles holds nan at index 1,") as refusal:
        raysum.parallel_beam([0, float("nan")], 4)
    assert refusal.value.argument == "angles"
