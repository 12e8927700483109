"""Blanking the code that an op does not use, so that what that code needs is not needed.

A project's common header may have a function that reads JSON, and its source files other ops that
use CUTLASS. Names are matched as in reach.py, which errs towards keeping. Only functions, classes
and aliases ever go. Whatever else there is stays, and so does all that it uses.
"""

import re
from collections.abc import Collection, Mapping

from opkit.source.conditions import without_other_hardware
from opkit.source.cpp import code_of, without_directives, without_template_arguments
from opkit.source.names import used_names
from opkit.source.reach import Block, blocks_of, reached_from
from opkit.source.spans import blanked, splice

_REMOVABLE = re.compile(
    r"\s*(?:template\s*)*(?:using\s+\w+\s*=|typedef\b(?!\s*enum)|class\b|struct\b|[^=({#]*\w\s*\()"
)
_OBJECT = re.compile(
    r"""(?=.*\)\s*;\Z)(?:\s*static\b|[^({]*\((?:[^{]*,)?\s*["'\d&\[])""", re.DOTALL
)
"""`static Registrar add("add", Add);` looks like a function's declaration, and makes an object."""
_BINDINGS = "PYBIND11_MODULE"


def unused_blocks(texts: Mapping[str, str], kernels: Collection[str]) -> list[Block]:
    texts = {file: without_other_hardware(text) for file, text in texts.items()}
    blocks = [block for file, text in texts.items() for block in blocks_of(file, text)]
    statements = {file: without_directives(code_of(text)) for file, text in texts.items()}
    # A class that is only specialised here is a library's, and that library uses it.
    specialised = {name for each in blocks if _specialises(each) for name in each.names}
    specialised -= {name for each in blocks if not _specialises(each) for name in each.names}

    def may_go(block: Block) -> bool:
        if block.is_macro_call:
            is_other_op = bool(block.kernels) and block.kernels.isdisjoint(kernels)
            return is_other_op or block.code.startswith(_BINDINGS)
        is_used_unnamed = bool(block.names & {"operator", *specialised})
        outline = without_template_arguments(block.code)
        is_removable = bool(_REMOVABLE.match(outline)) and not _OBJECT.match(outline)
        return is_removable and not is_used_unnamed and _is_whole(block, statements[block.file])

    removable = set(filter(may_go, blocks))
    roots = []
    for file, code in statements.items():
        # This is all that stays in any case, with what the parser could not make out.
        rest = splice(code, [(b.span, "") for b in removable if b.file == file])
        roots.append(Block(file, (0, 0), 0, 0, frozenset(), frozenset(used_names(rest)), ""))
    kept = set(reached_from(roots, blocks))
    return [block for block in blocks if block in removable and block not in kept]


def _is_whole(block: Block, code: str) -> bool:
    """Return whether a block is all of one statement, which a parser that lost its way may miss."""
    start, end = block.span
    own, before = code[start:end].rstrip(), code[:start].rstrip()
    is_balanced = own.count("{") == own.count("}")
    return is_balanced and own.endswith((";", "}")) and before[-1:] in ("", ";", "{", "}", ")")


def without_blocks(texts: Mapping[str, str], blocks: Collection[Block]) -> dict[str, str]:
    """Return the files with these blocks blank. Directives stay, and lines keep their numbers."""

    def blank(text: str) -> str:
        pieces = re.split(r"(^[ \t]*#(?![ \t]*pragma)(?:\\\r?\n|.)*)", text, flags=re.MULTILINE)
        return "".join(each if at % 2 else blanked(each) for at, each in enumerate(pieces))

    return {
        file: splice(
            text, [(b.span, blank(text[slice(*b.span)])) for b in blocks if b.file == file]
        )
        for file, text in texts.items()
    }


def has_bindings(texts: Mapping[str, str]) -> bool:
    """Return whether a file defines a module for pybind11, which the kit never builds."""
    return any(_BINDINGS in text for text in texts.values())


def _specialises(block: Block) -> bool:
    return any(re.search(rf"\b(?:class|struct)\s+[\w:]*{n}\s*<", block.code) for n in block.names)
