"""Following a kernel from its registration to the definitions that compute it.

    PD_REGISTER_ACTIVATION_KERNEL(celu, CeluKernel)
    DEFINE_CPU_ACT_KERNEL_WITH_ONE_ATTRS(Celu, CELUFunctor, alpha)
    template <typename T> struct CELUFunctor { ... };

Each of these is a *block*: it has the names that it defines, and those that it uses. A file's own
macros are expanded, so the second defines CeluKernel and uses CELUFunctor. Names are matched
without their namespaces and overloads, so a block may be reached that the compiler would not use.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from opkit.source.cpp import MacroCall, code_of, find_definitions, find_macro_calls
from opkit.source.custom_ops import find_custom_registrations
from opkit.source.names import used_names
from opkit.source.spans import Span, blanked, line_at, splice

_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)\(([^)]*)\)((?:\\\r?\n|.)*)", re.MULTILINE)
_REGISTRATION = re.compile(r"\b(?:PD_)?REGISTER_\w*KERNEL\w*\(\s*(\w+)")
_DEEPEST_EXPANSION = 4


@dataclass(frozen=True)
class Block:
    """A definition, a declaration or a call of a macro, at namespace level."""

    file: str
    span: Span
    line: int
    last_line: int
    names: frozenset[str]
    uses: frozenset[str]
    code: str
    """Its code, with the file's macros expanded."""
    is_macro_call: bool = False
    custom_entry: str = ""
    """If it is a registration of a custom op, the name of its entry in op.yaml."""

    @property
    def has_body(self) -> bool:
        return "{" in self.code

    @property
    def kernels(self) -> set[str]:
        """The kernels that it registers."""
        if self.custom_entry:
            return {self.custom_entry}
        return set(_REGISTRATION.findall(self.code)) if self.is_macro_call else set()


@lru_cache(maxsize=512)
def blocks_of(file: str, text: str) -> tuple[Block, ...]:
    code = code_of(text)
    macros = {name: (parameters, body) for name, parameters, body in _MACRO.findall(code)}

    def block(span: Span, names: Iterable[str], own: str, *, is_macro_call: bool) -> Block:
        uses, lines = frozenset(used_names(own)), (line_at(text, span[0]), line_at(text, span[1]))
        return Block(file, span, *lines, frozenset(names), uses, own, is_macro_call)

    blocks = []
    for custom in find_custom_registrations(text):
        whole = block(custom.span, [], code[slice(*custom.span)], is_macro_call=True)
        blocks.append(replace(whole, custom_entry=custom.entry))
    # A parser would take the calls after such a macro for a part of the next definition.
    rest = splice(text, [(each.span, blanked(text[slice(*each.span)])) for each in blocks])
    blocks += [
        block(each.span, [each.name], code[slice(*each.span)], is_macro_call=False)
        for each in find_definitions(rest)
    ]
    for call in find_macro_calls(rest):
        expanded = _expanded(code[slice(*call.span)], macros)
        names = [each.name for each in find_definitions(expanded)] if call.name in macros else []
        blocks.append(block(call.span, names, expanded, is_macro_call=True))
    return tuple(sorted(blocks, key=lambda each: each.span))


def registered_kernels(file: str, text: str) -> set[str]:
    return {kernel for block in blocks_of(file, text) for kernel in block.kernels}


def _expanded(code: str, macros: Mapping[str, tuple[str, str]]) -> str:
    for _ in range(_DEEPEST_EXPANSION):
        calls = [call for call in find_macro_calls(code) if call.name in macros]
        if not calls:
            break
        code = splice(code, [(call.span, _filled(call, *macros[call.name])) for call in calls])
    return code


def _filled(call: MacroCall, parameters: str, body: str) -> str:
    """Return a macro's body with a call's arguments in it."""
    names = re.findall(r"\w+", parameters)
    values = dict(zip(names, call.arguments, strict=False))
    values["__VA_ARGS__"] = ", ".join(call.arguments[len(names) :])
    filled = re.sub(r"\w+", lambda word: values.get(word[0], word[0]), body.replace("\\", " "))
    return re.sub(r"\s*##\s*", "", filled) + "\n"


def reached_blocks(texts: Mapping[str, str], kernels: Collection[str]) -> list[Block]:
    """Return the registrations of these kernels, and then all that they lead to, nearest first."""
    blocks = [block for file, text in texts.items() for block in blocks_of(file, text)]
    return reached_from([each for each in blocks if not each.kernels.isdisjoint(kernels)], blocks)


def reached_from(roots: Iterable[Block], blocks: Iterable[Block]) -> list[Block]:
    """Return the roots, and then those of the blocks that they lead to, nearest first."""
    by_name = defaultdict(list)
    for block in blocks:
        for name in block.names:
            by_name[name].append(block)
    reached = list(roots)
    # The list grows as it is walked.
    for block in reached:
        for name in sorted(block.uses & by_name.keys()):
            reached += by_name.pop(name)
    return list(dict.fromkeys(reached))


def without_other_kernels(texts: Mapping[str, str], kernels: Collection[str]) -> dict[str, str]:
    """Return those of the files that register kernels which these do not use, without that.

    A registration instantiates its kernel for each dtype, and upstream's largest files have a
    hundred. Lines keep their numbers.
    """
    if all(name in kernels for text in texts.values() for name in _REGISTRATION.findall(text)):
        return {}
    reached = reached_blocks(texts, kernels)
    used = {name for block in reached for name in block.uses}
    changed = {}
    for file, text in texts.items():
        spans = [
            block.span
            for block in blocks_of(file, text)
            if block.kernels and block not in reached and used.isdisjoint(functions_of(block))
        ]
        if spans:
            changed[file] = splice(text, [(span, blanked(text[slice(*span)])) for span in spans])
    return changed


def functions_of(registration: Block) -> Iterator[str]:
    """Yield the functions that a block registers. Each follows the layout, as in ALL_LAYOUT."""
    after_layout = r"\b(?:ALL_LAYOUT|STRIDED|ONEDNN|ANY|NCHW|NHWC)\s*,\s*(?:\w*::)*(\w+)"
    yield from re.findall(after_layout, registration.code)
    yield from registration.names
