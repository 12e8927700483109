"""Lifting InferMeta functions out of upstream's large files, with what they need and no more."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from opkit.source.cpp import Definition, code_of, find_definitions
from opkit.source.includes import quoted_headers
from opkit.source.names import NameKind, declared_names, used_names
from opkit.upstream.checkout import INFER_META, Checkout

_BASE_HEADERS = ("paddle/phi/core/enforce.h", "paddle/phi/core/meta_tensor.h")
_STANDARD_HEADERS = {
    "algorithm": "sort|min|max|find|find_if|count|count_if|any_of|all_of|transform|reverse|equal",
    "cmath": "ceil|floor|sqrt|pow|round",
    "functional": "multiplies|function",
    "numeric": "accumulate|iota",
    **{name: name for name in ("map", "set", "unordered_map", "unordered_set", "tuple", "array")},
}
_NAME_OF_PADDLES = re.compile(r"(?<![\w.>])([A-Z]\w+|k[A-Z]\w+|FLAGS_\w+)")
"""Upstream's style spells types, functions, macros, constants and flags in these ways."""
_NAME_IN_NAMESPACE = re.compile(r"\b(?:funcs|dtype|string)::(\w+)")


@dataclass(frozen=True)
class Lifted:
    """A definition, with the file of upstream's that it was taken from."""

    path: str
    definition: Definition
    text: str


def lift(checkout: Checkout, functions: Iterable[str]) -> list[Lifted]:
    """Return these functions, and what they use from their own files, in those files' order."""
    wanted, found = set(functions), []
    for path in checkout.paths(INFER_META, "*.cc"):
        text = checkout.read(path)
        if any(name in text for name in wanted):
            found += [
                Lifted(path, each, text[slice(*each.span)]) for each in with_helpers(text, wanted)
            ]
    return found


def with_helpers(text: str, wanted: set[str]) -> list[Definition]:
    """Return the definitions of the wanted functions, and all in the same text that they use."""
    definitions, code = find_definitions(text), code_of(text)
    names = wanted & {each.name for each in definitions if each.is_function}
    while True:
        taken = [each for each in definitions if each.name in names]
        used = {name for each in taken for name in used_names(code[slice(*each.span)])}
        if used & {each.name for each in definitions} <= names:
            return taken
        names |= used


def by_key(definitions: Iterable[Definition]) -> dict[str, Definition]:
    """Return the definitions by name. A second overload is `name#2`."""
    found = {}
    seen: Counter[str] = Counter()
    for each in definitions:
        seen[each.name] += 1
        found[f"{each.name}#{seen[each.name]}" if seen[each.name] > 1 else each.name] = each
    return found


def assemble(checkout: Checkout, lifted: list[Lifted]) -> str:
    """Return the text of infermeta.cc. Each definition is as it stands upstream."""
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
    """Return the headers that definitions from one file need.

    For each name that they use, that is the nearest header to declare it, of all that the file
    includes directly or not.
    """
    code = code_of("\n".join(each.text for each in lifted))
    needed = {*_NAME_OF_PADDLES.findall(code), *_NAME_IN_NAMESPACE.findall(code)}
    needed -= {each.definition.name for each in lifted}
    headers = set(_BASE_HEADERS)
    for header in reachable(checkout, _BASE_HEADERS):
        needed -= _declared_among(needed, checkout.read(header))
    for header in reachable(checkout, quoted_headers(checkout.read(path))):
        if found := _declared_among(needed, checkout.read(header)):
            headers.add(header)
            needed -= found
    if _leans_on_declarations(lifted):
        headers.add(path.removesuffix(".cc") + ".h")
    if re.search(r"\b(?:V?LOG|CHECK\w*)\(", code):
        headers.add("glog/logging.h")
    return headers


def _leans_on_declarations(lifted: list[Lifted]) -> bool:
    """Return whether one calls another InferMeta function, whose defaults only the header has."""
    names = {each.definition.name for each in lifted if "InferMeta" in each.definition.name}
    return any(used_names(code_of(each.text)) & names - {each.definition.name} for each in lifted)


def reachable(checkout: Checkout, headers: Iterable[str]) -> Iterator[str]:
    """Yield the checkout's headers among these and all that they include, breadth first."""
    queue = list(dict.fromkeys(headers))
    for header in queue:
        if checkout.has(header):
            yield header
            queue += [each for each in quoted_headers(checkout.read(header)) if each not in queue]


def _declared_among(wanted: set[str], header: str) -> set[str]:
    """Return those of the wanted names that a file can use once it includes this header."""
    if not any(name in header for name in wanted):
        return set()
    names = set()
    for each in declared_names(header):
        if each.kind is NameKind.FUNCTION:
            is_usable = each.is_at_namespace_level
        elif each.kind is NameKind.VARIABLE:
            is_usable = each.is_at_namespace_level and each.has_value
        else:
            is_usable = each.has_value  # A class that is merely announced cannot be used.
        if is_usable:
            names.add(each.name)
    return names & wanted
