"""The uses of an op whose arguments or outputs have changed."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from opkit.base.messages import Message
from opkit.emit.signatures import infer_meta_signature, kernel_signature
from opkit.source.calls import calls_matching
from opkit.source.overloads import canonical_type, overloads_in
from opkit.source.python import nodes_in, parse
from opkit.source.reach import blocks_of, functions_of
from opkit.source.spans import line_at
from opkit.spec.entry import BackwardEntry, Entry
from opkit.spec.grammar import camel_case
from opkit.upstream.export.op.changes import ChangedEntry
from opkit.upstream.export.op.search import CPP, FoundEntry, TreeSearch, Use

_RULES = "paddle/fluid/prim"
"""The start of each path that has rules to decompose an op or its gradient into others."""


@dataclass(frozen=True)
class PythonCall:
    """A call of an op through `_C_ops`, which passes its arguments by position."""

    line: int
    ends: tuple[int, ...]
    """Where each positional argument ends."""
    closing: int
    is_countable: bool
    """Whether it has no `*args`."""


def uses_of_entry(change: ChangedEntry, search: TreeSearch) -> Iterator[Use]:
    yield from _python_callers(change, search)
    yield from _cpp_callers(change, search)
    yield from _kernels(change, search)
    yield from _rules(change, search)
    for found in twins(change, search):
        problem = Message("{op} still calls the kernel with its old arguments", op=found.slot.name)
        is_broken = found.entry and _is_outdated(_kernel_types(found.entry), change)
        yield found.use(problem if is_broken else "")


def python_calls(text: str, path: str, entry: Entry) -> Iterator[PythonCall]:
    module = parse(text, path)
    for node in nodes_in(module.body):
        if not isinstance(node, ast.Call):
            continue
        if re.fullmatch(rf"(?:\w+\.)*_C_ops\.{entry.name}_?", ast.unparse(node.func)):
            ends = tuple(module.span(each)[1] for each in node.args)
            is_countable = not any(isinstance(each, ast.Starred) for each in node.args)
            yield PythonCall(node.lineno, ends, module.span(node)[1] - 1, is_countable)


def twins(change: ChangedEntry, search: TreeSearch) -> Iterator[FoundEntry]:
    """Yield the other entries that call the kernel. Many ops have a second for the static graph."""
    if change.new.kernel:
        for found in search.entries_naming(change.new.kernel.name):
            if found.slot != change.slot and "sparse" not in found.slot.path:
                yield found


def _judged(change: ChangedEntry, path: str, line: int, count: int, *, is_right: bool) -> Use:
    problem = Message(
        "it has {count} arguments, which do not fit {op} any more", count=count, op=change.new.name
    )
    return Use(path, line, "" if is_right else problem)


def _python_callers(change: ChangedEntry, search: TreeSearch) -> Iterator[Use]:
    entry = change.new
    for path, text in search.texts_with(f"_C_ops.{entry.name}", (".py",)).items():
        for call in python_calls(text, path, entry):
            # Most of these bindings have no defaults, so only a call that had too few may have.
            count = len(call.ends)
            is_whole = count == len(entry.args) or count < len(change.old.args)
            is_right = not call.is_countable or (is_whole and change.fits(count))
            yield _judged(change, path, call.line, count, is_right=is_right)


def _cpp_callers(change: ChangedEntry, search: TreeSearch) -> Iterator[Use]:
    name, camel, suffixes = change.new.name, camel_case(change.new.name), (*CPP, ".yaml")
    callee = (
        rf"\b{name}_?_ad_func|\b(?:experimental|dialect)::{name}_?"
        rf"|\bBuild<[\w:]*\b{camel}_?Op>|\binvoke *: *{name}_?"
    )
    by_name = rf"\b{camel}_?Op(?:InferSymbolicShape)?\b|REGISTER_KERNEL\(\s*{name},"
    texts = search.texts_with(name, suffixes) | search.texts_with(camel, suffixes)
    for path, text in texts.items():
        for call in calls_matching(text, callee):
            yield _judged(change, path, call.line, call.count, is_right=change.fits(call.count))
        if match := re.search(by_name, text):
            yield Use(path, line_at(text, match.start()))


def _kernels(change: ChangedEntry, search: TreeSearch) -> Iterator[Use]:
    """Yield each function that is registered as the kernel, even one that a macro defines."""
    if change.new.kernel is None:
        return
    kernel = change.new.kernel.name
    problem = Message("this kernel of {op} has its old parameters", op=change.new.name)
    for path, text in search.texts_with(kernel, CPP).items():
        is_registered = re.search(rf"REGISTER_\w+\(\s*{kernel}\s*,", text)
        blocks = blocks_of(path, text) if is_registered else ()
        names = {name for each in blocks if kernel in each.kernels for name in functions_of(each)}
        for block in blocks:
            for name in sorted(block.names & names):
                for each in overloads_in(block.code, name):
                    yield Use(path, block.line, problem if _is_outdated(each.types, change) else "")


def _kernel_types(entry: Entry) -> tuple[str, ...]:
    parameters = kernel_signature(entry).parameters if entry.kernel else ()
    return tuple(canonical_type(each.type) for each in parameters)


def _is_outdated(types: tuple[str, ...], change: ChangedEntry) -> bool:
    """Return whether a kernel's parameters are too few or too many, or one has its old type."""
    old, new = _kernel_types(change.old), _kernel_types(change.new)
    if len(old) != len(new):
        return len(types) != len(new)
    return any(own == was != now for own, was, now in zip(types, old, new, strict=False))


def _rules(change: ChangedEntry, search: TreeSearch) -> Iterator[Use]:
    """Yield the hand-written functions to which Paddle's generated code passes the arguments."""
    for (name, folder), count in _rule_counts(change.new).items():
        earlier = _rule_counts(change.old).get((name, folder), count)
        problem = Message("{name} has its old parameters here", name=name)
        for path, text in search.texts_with(name, CPP).items():
            overloads = overloads_in(text, name) if path.startswith(folder) else []
            has_new_form = any(each.accepts(count) for each in overloads)
            for each in overloads:
                is_broken = each.accepts(earlier) and not has_new_form
                yield Use(path, each.line, problem if is_broken else "")


def _rule_counts(entry: Entry) -> dict[tuple[str, str], int]:
    """Return how many arguments each rule is given, by its name and the start of its path."""
    counts = {(f"{entry.name}_decomp", _RULES): len(entry.args)}
    if isinstance(entry, BackwardEntry):
        counts[entry.name, _RULES] = len(entry.args) + len(entry.output)
    if entry.infer_meta and entry.infer_meta.spmd_rule:
        count = len(infer_meta_signature(entry).parameters) - len(entry.output)
        counts[entry.infer_meta.spmd_rule, "paddle/phi/infermeta"] = count
    return counts
