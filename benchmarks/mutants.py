"""Measures the checker: the share of mechanically broken example kernels that it fails.

Each mutant has one change: an operator, a bound, a constant or a condition, or a statement or a
barrier dropped. One that does not compile is passed over. One of a GPU file is checked on
`emulated`, and any other on `cpu`. survivors.toml says, for each that the full check passes,
whether it changes what the op does.
"""

import argparse
import multiprocessing
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import tomli
from tree_sitter import Node

from opkit.build.paddle_install import find_paddle_install
from opkit.check.engine import check
from opkit.check.options import CheckOptions
from opkit.source.cpp import text_of
from opkit.source.probes import nodes_that_run
from opkit.source.spans import Span, line_at, splice
from opkit.spec.folder import OpFolder

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "notebooks" / "ops"
OPERATORS = {
    "+": "-", "-": "+", "*": "/ +", "/": "*", "%": "/",
    "<": "<= >", "<=": "<", ">": ">= <", ">=": ">", "==": "!=", "!=": "==",
    "&&": "||", "||": "&&", "+=": "= -=", "-=": "+=", "*=": "=", "/=": "*=",
}  # fmt: skip


@dataclass(frozen=True)
class Mutant:
    op: str
    file: str
    span: Span
    replacement: str
    name: str

    @property
    def target(self) -> str:
        return "emulated" if self.file.startswith("kernels/gpu/") else "cpu"


@dataclass(frozen=True)
class Fate:
    mutant: Mutant
    fails_quick: bool
    fails_full: bool


def changes_of(node: Node) -> Iterator[tuple[Node, str]]:
    """Yield each part of this node that can be changed, with what replaces it."""
    operator = node.child_by_field_name("operator")
    if node.type in ("binary_expression", "assignment_expression") and operator:
        for other in OPERATORS.get(text_of(operator), "").split():
            yield operator, other
    elif node.type == "unary_expression" and operator and text_of(operator) in "-!":
        yield operator, ""
    elif node.type == "number_literal" and text_of(node).isdigit():
        number = int(text_of(node))
        yield node, str(number + 1)
        yield node, str(number - 1)
    elif node.type == "expression_statement" or text_of(node) in ("return;", "continue;"):
        yield node, ";"


def all_mutants() -> Iterator[Mutant]:
    for path in sorted(EXAMPLES.iterdir()):
        for file, text in OpFolder.open(path).implementation().sources.texts.items():
            for node in nodes_that_run(text):
                for part, replacement in changes_of(node):
                    start, end = part.start_byte, part.end_byte
                    place = f"{line_at(text, start)}:{start - text.rfind(chr(10), 0, start)}"
                    change = "dropped" if replacement in ("", ";") else f"to {replacement}"
                    name = f"{path.name}/{file}:{place} {change}"
                    yield Mutant(path.name, file, (start, end), replacement, name)


def fate_of(mutant: Mutant) -> Fate | None:
    """Return None for a mutant that does not build."""
    folder = OpFolder.open(EXAMPLES / mutant.op)
    original = folder.implementation()
    text = splice(original.sources.texts[mutant.file], [(mutant.span, mutant.replacement)])
    sources = replace(
        original.sources,
        files={**original.sources.files, mutant.file: text.encode()},
        location=Path(f"{mutant.op} in process {os.getpid()}"),  # It names a build directory.
    )
    targets = [mutant.target]
    fails = []
    for quick in (True, False):
        if mutant.file == "infermeta.cc" and not quick:
            targets.append("paddle")  # Only a static graph gives it a size of -1.
        options = CheckOptions(quick=quick, targets=targets, timeout=5, stops_at_first_failure=True)
        op, paddle = replace(original, sources=sources), find_paddle_install()
        checked = check(folder.spec, op, folder.reference(), options, paddle=paddle)
        if any(result.check == "build" and result.is_failure for result in checked.results):
            return None
        fails.append(not checked.passed)
    return Fate(mutant, *fails)


def show(fates: list[Fate]) -> None:
    known = tomli.loads((HERE / "survivors.toml").read_text())
    same = {name: group["why"] for group in known["same"] for name in group["mutants"]}
    missed = {name: group["why"] for group in known["missed"] for name in group["mutants"]}
    for fate in fates:
        name = fate.mutant.name
        if not fate.fails_full:
            kind = "same" if name in same else "MISSED"
            print(f"{kind:6} {name}: {same.get(name) or missed.get(name, 'not explained')}")
    changing = [fate for fate in fates if fate.fails_full or fate.mutant.name not in same]
    print(f"\n{len(fates)} mutants, of which {len(changing)} change behaviour. Of those:")
    for title, count in (
        ("quick", sum(fate.fails_quick for fate in changing)),
        ("full", sum(fate.fails_full for fate in changing)),
    ):
        print(f"  the {title} check fails {count} ({count / len(changing):.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first of the shuffled mutants")
    parser.add_argument("--count", type=int, help="how many to try; by default, all")
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    mutants = list(all_mutants())
    random.Random(0).shuffle(mutants)
    chosen = sorted(mutants[given.start :][: given.count], key=lambda each: each.name)
    print(f"Trying {len(chosen)} of {len(mutants)} mutants.", flush=True)
    with multiprocessing.get_context("spawn").Pool(given.jobs) as pool:
        # A check that failed the sound kernels would fail every mutant too.
        controls = {
            (each.op, each.target): replace(each, span=(0, 0), replacement="") for each in chosen
        }
        for fate in pool.imap(fate_of, controls.values()):
            if fate is None or fate.fails_quick or fate.fails_full:
                raise SystemExit(f"An example fails with no change: {fate}")
        show([fate for fate in pool.imap(fate_of, chosen) if fate])


if __name__ == "__main__":
    main()
