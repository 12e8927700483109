"""Lifting InferMeta functions out of upstream's large files, with what they need and no more."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from opkit.source.cpp import Definition, code_of, find_definitions
from opkit.upstream.checkout import INFER_META, Checkout, includes_of

_BASE_HEADERS = ("paddle/phi/core/enforce.h", "paddle/phi/core/meta_tensor.h")
_STANDARD_HEADERS = {
    "algorithm": "sort|min|max|find|find_if|count|count_if|any_of|all_of|transform|reverse|equal",
    "cmath": "ceil|floor|sqrt|pow|round",
    "functional": "multiplies|function",
    "numeric": "accumulate|iota",
    **{name: name for name in ("map", "set", "unordered_map", "unordered_set", "tuple", "array")},
}
_DECLARED = re.compile(
    r"#\s*define\s+(\w+)|\busing\s+(\w+)\s*=|\b(?:class|struct|enum)\s+(?:\w+_API\s+)?(\w+)[^;()]*\{"
    r"|^(?:[^\s#].*?\b)??(\w+)(?:\(| =)",
    re.MULTILINE,
)
"""Upstream's style starts a declaration outside a class in the first column."""


@dataclass(frozen=True)
class Lifted:
    path: str
    definition: Definition
    text: str


def lift(checkout: Checkout, functions: Iterable[str]) -> list[Lifted]:
    """Their definitions, and those in the same files that they use, in their files' order."""
    wanted, found = set(functions), []
    for path in checkout.paths(INFER_META, "*.cc"):
        text = checkout.read(path)
        if any(name in text for name in wanted):
            found += [
                Lifted(path, each, text[slice(*each.span)]) for each in with_helpers(text, wanted)
            ]
    return found


def with_helpers(text: str, wanted: set[str]) -> list[Definition]:
    definitions, code = find_definitions(text), code_of(text)
    names = wanted & {each.name for each in definitions if each.is_function}
    while True:
        taken = [each for each in definitions if each.name in names]
        used = {name for each in taken for name in _words(code[slice(*each.span)])}
        if used & {each.name for each in definitions} <= names:
            return taken
        names |= used


def by_key(definitions: Iterable[Definition]) -> dict[str, Definition]:
    """By name. A second overload is `name#2`."""
    found, seen = {}, Counter[str]()
    for each in definitions:
        seen[each.name] += 1
        found[f"{each.name}#{seen[each.name]}" if seen[each.name] > 1 else each.name] = each
    return found


def assemble(checkout: Checkout, lifted: list[Lifted]) -> str:
    """The text of infermeta.cc. Each definition is as it stands upstream."""
    code = code_of("\n".join(each.text for each in lifted))
    standard = [
        f"#include <{header}>"
        for header, names in sorted(_STANDARD_HEADERS.items())
        if re.search(rf"\bstd::(?:{names})\b", code)
    ]
    by_file = groupby(lifted, lambda each: each.path)
    needed = {each for path, group in by_file for each in _needed_headers(checkout, path, [*group])}
    own = [f'#include "{header}"' for header in sorted(needed)]
    licence = re.match(r"/\*.*?\*/|(?://[^\n]*\n)*", checkout.read(lifted[0].path), re.DOTALL)
    parts = [licence[0].strip() if licence else "", "\n".join(standard), "\n".join(own)]
    for namespaces, group in groupby(lifted, lambda each: each.definition.namespaces):
        parts.append("\n".join(f"namespace {name} {{".replace("  ", " ") for name in namespaces))
        parts += [each.text for each in group]
        parts.append("\n".join(f"}}  // namespace {name}".rstrip() for name in namespaces[::-1]))
    return "\n\n".join(filter(None, parts)) + "\n"


def _needed_headers(checkout: Checkout, path: str, lifted: list[Lifted]) -> set[str]:
    """Of those that one file includes, directly or not, the nearest to declare each name."""
    code = code_of("\n".join(each.text for each in lifted))
    needed = set(re.findall(r"(?<![\w.>])([A-Z]\w+|k[A-Z]\w+|FLAGS_\w+)", code))
    needed |= set(re.findall(r"\b(?:funcs|dtype|string)::(\w+)", code))
    needed -= {each.definition.name for each in lifted}
    headers = set(_BASE_HEADERS)
    for header in reachable(checkout, _BASE_HEADERS):
        needed -= _declared_in(checkout.read(header))
    for header in reachable(checkout, includes_of(checkout.read(path))):
        if found := needed & _declared_in(checkout.read(header)):
            headers.add(header)
            needed -= found
    if _leans_on_declarations(lifted):
        headers.add(path.removesuffix(".cc") + ".h")
    if re.search(r"\b(?:V?LOG|CHECK\w*)\(", code):
        headers.add("glog/logging.h")
    return headers


def _leans_on_declarations(lifted: list[Lifted]) -> bool:
    """Whether one calls another InferMeta function, whose defaults only the header has."""
    names = {each.definition.name for each in lifted if "InferMeta" in each.definition.name}
    return any(_words(code_of(each.text)) & names - {each.definition.name} for each in lifted)


def reachable(checkout: Checkout, headers: Iterable[str]) -> Iterator[str]:
    """Breadth first."""
    queue = list(dict.fromkeys(headers))
    for header in queue:
        if checkout.has(header):
            yield header
            queue += [each for each in includes_of(checkout.read(header)) if each not in queue]


def _declared_in(text: str) -> set[str]:
    return {name for names in _DECLARED.findall(code_of(text)) for name in names if name}


def _words(code: str) -> set[str]:
    """Less the names of members."""
    return set(re.findall(r"(?<![\w.])(?<!->)[A-Za-z_]\w*", code))
