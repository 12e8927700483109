"""Putting probes into C++, which record the statements that run and how conditions come out.

    if (n == 0) return;

becomes, on the same line,

    Reach<0>(); if (Branch<1>(bool((n == 0)))) { Reach<3>(); return; }

gcov would need a tool that matches the compiler, cannot follow the emulator's threads, and counts
the dozen branches inside each PADDLE_ENFORCE. These probes see only what the user wrote. They are
declared in native/include/opkit/probes.h. The build with them is never the one that is judged.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from opkit.source.cpp import (
    code_of,
    parse,
    text_of,
    without_comments,
    without_cuda_syntax,
    without_directives,
)

_STATEMENTS = {"declaration", "for_range_loop"} | {
    f"{kind}_statement"
    for kind in [
        "expression",
        "return",
        "break",
        "continue",
        "goto",
        "throw",
        "if",
        "for",
        "while",
        "do",
        "switch",
    ]
}
_WITH_CONDITION = {"conditional_expression"} | {
    f"{k}_statement" for k in ("if", "for", "while", "do")
}
_RUN_BY_THE_COMPILER = ("template_argument_list", "static_assert_declaration", "array_declarator")
_CONSTEXPR = re.compile(r"[^{(=]*\bconstexpr\b")
_MACRO_WITH_BODY = re.compile(r"[A-Z_]+\s*\(")
"""As PD_REGISTER_KERNEL, whose body is no code of the kernel's."""


@dataclass(frozen=True)
class LineProbe:
    line: int
    last_line: int
    """Where the statement or the condition ends. The body of an `if` or a loop is not counted."""
    outcome: bool | None = None
    """How a condition has to come out to reach it. A statement's probe has None."""


def with_probes(text: str, first: int) -> tuple[str, list[LineProbe]]:
    """Return the text with probes, and what each stands for. Their numbers start at `first`."""
    code = _plain_code(text)
    probes: list[LineProbe] = []
    # Where two meet at one offset, what closes the earlier comes before what opens the later.
    closing: list[tuple[int, str]] = []
    opening: list[tuple[int, str]] = []
    for node in nodes_that_run(text):
        line = node.start_point[0] + 1
        if node.type in _STATEMENTS and _can_be_preceded(node, text, code):
            call = f"::opkit::Reach<{first + len(probes)}>(); "
            if node.parent and node.parent.type in ("compound_statement", "case_statement"):
                opening.append((node.start_byte, call))
                probes.append(LineProbe(line, _last_line_of_head(node)))
            elif _is_bare_body(node):
                opening.append((node.start_byte, f"{{ {call}"))
                closing.insert(0, (node.end_byte, " }"))
                probes.append(LineProbe(line, _last_line_of_head(node)))
        if condition := _condition_of(node):
            opening.append((condition.start_byte, f"::opkit::Branch<{first + len(probes)}>(bool(("))
            closing.insert(0, (condition.end_byte, ")))"))
            lines = condition.start_point[0] + 1, condition.end_point[0] + 1
            probes += [LineProbe(*lines, outcome) for outcome in (False, True)]
    insertions = sorted([*closing, *opening], key=lambda insertion: insertion[0])
    offsets = [0, *(offset for offset, _ in insertions), len(text)]
    pieces = (text[start:end] for start, end in itertools.pairwise(offsets))
    added = [*(inserted for _, inserted in insertions), ""]
    return "".join(piece + more for piece, more in zip(pieces, added, strict=True)), probes


def _last_line_of_head(statement: Node) -> int:
    body = statement.child_by_field_name("consequence") or statement.child_by_field_name("body")
    last = body.prev_sibling if body and body.prev_sibling else statement
    return last.end_point[0] + 1


def _plain_code(text: str) -> str:
    return without_directives(without_cuda_syntax(code_of(text)))


def nodes_that_run(text: str) -> Iterator[Node]:
    """Yield what can run in the bodies of functions, each node before those inside it."""
    pending = [(parse(_plain_code(text)), False)]
    while pending:
        node, is_inside = pending.pop()
        if node.type in _RUN_BY_THE_COMPILER:
            continue
        if node.type in ("function_definition", "declaration") and _CONSTEXPR.match(text_of(node)):
            continue
        if is_inside:
            yield node
        if node.type == "function_definition" and not is_inside:
            body = node.child_by_field_name("body")
            if body and not _MACRO_WITH_BODY.match(text_of(node)):
                pending.append((body, True))
        else:
            pending += [(child, is_inside) for child in reversed(node.named_children)]


def _can_be_preceded(statement: Node, text: str, code: str) -> bool:
    """Return whether a statement surely begins here, and not at a macro or a pragma before it."""
    before = len(code[: statement.start_byte].rstrip())
    gap = without_comments(text[before : statement.start_byte])
    if "pragma" in gap or without_directives(gap).strip():
        return False
    return _is_bare_body(statement) or code[before - 1] in ";{}:"


def _is_bare_body(statement: Node) -> bool:
    """Return whether a statement is the body of an `if` or a loop, with no braces around it."""
    parent = statement.parent
    if parent is None or statement.has_error:
        return False
    if parent.type == "else_clause":
        return statement.type != "if_statement"
    return statement in (parent.child_by_field_name(part) for part in ("consequence", "body"))


def _condition_of(node: Node) -> Node | None:
    """Return the expression that decides a branch, unless it is fixed or declares a variable."""
    if node.type not in _WITH_CONDITION or any(each.type == "constexpr" for each in node.children):
        return None
    condition = node.child_by_field_name("condition")
    if condition and condition.type == "condition_clause":
        condition = condition.child_by_field_name("value")
    elif condition and node.type == "do_statement":
        condition = next(iter(condition.named_children), None)
    if condition is None or condition.has_error:
        return None
    return (
        None if condition.type in ("declaration", "true", "false", "number_literal") else condition
    )
