"""Building one test file against one framework, and as much of it as will compile.

A test, a helper function or an #include that has an error is blanked, and the rest is tried again.
One call that a framework lacks thus costs the cases that make it, and no others.
"""

import re
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from opkit.base import cache
from opkit.base.files import digest
from opkit.base.writing import write_if_changed
from opkit.build.diagnostics import CompilerError, parse_errors, raise_if_machine_at_fault
from opkit.build.ninja_runner import locked, run_ninja
from opkit.compat.googletest import require_stand_in_suffices
from opkit.compat.harness import Harness, Prelude, prelude_for
from opkit.compat.lines import printable
from opkit.compat.missing import missing_api, missing_header, needs_cuda, with_callees_named
from opkit.compat.sources import CppTest, CppTestFile
from opkit.compat.staging import Staged, copy_name, is_test_copy
from opkit.source.cpp import find_definitions
from opkit.source.spans import Span, line_at

_LONGEST_MESSAGE = 240


@dataclass(frozen=True)
class BuildFault:
    message: str
    """With its place."""
    api: str | None
    """What is missing, if the message says."""
    block: CppTest | None = None
    """The test that was left out for it."""
    needs_cuda: bool = False


@dataclass(frozen=True)
class BuiltFile:
    staged: Staged
    library: Path | None
    """`None` if no part of the file compiles."""
    faults: tuple[BuildFault, ...]


@dataclass(frozen=True)
class _Part:
    """Something that can be left out."""

    span: Span
    block: CppTest | None = None
    helper: str = ""


def build(source: CppTestFile, harness: Harness, scratch: Path) -> BuiltFile:
    """The library is copied into `scratch`, where no other run will replace it."""
    if not harness.googletest:
        require_stand_in_suffices(source)
    prelude, staged = prelude_for(source.code), Staged(source)
    cache.lease("compat", harness.directory.name)  # Again, or a long run of files would end it.
    harness.prepare(harness.main, *([harness.precompiled(prelude)] if prelude else []))
    directory = cache.lease("compat", digest(str(source.path.absolute()), harness.directory.name))
    left_out: dict[_Part, list[BuildFault]] = {}
    with locked(directory) as lock:
        for attempt in range(len(source.text) + 1):
            name = copy_name(attempt)
            for file, text in staged.files(name, [part.span for part in left_out]).items():
                write_if_changed(directory / file, text)
            write_if_changed(directory / "build.ninja", _graph(harness, prelude, name))
            failure = run_ninja(directory, lock, [f"{name}.so"])
            faults = tuple(fault for each in left_out.values() for fault in each)
            if failure is None:
                return BuiltFile(
                    staged, Path(shutil.copy(directory / f"{name}.so", scratch)), faults
                )
            raise_if_machine_at_fault(failure)
            errors = parse_errors(with_callees_named(failure))
            errors = errors or [CompilerError(" ".join(failure.splitlines()[-4:-1]))]
            found = _causes(
                (_part_with(source, each), _fault(staged, each, left_out)) for each in errors
            )
            fresh = [(part, fault) for part, fault in found if part and part not in left_out]
            if not fresh or any(fault.needs_cuda for _, fault in found):
                break
            for part, fault in fresh:
                left_out.setdefault(part, []).append(replace(fault, block=part.block))
    # Beside what stops the whole file, the errors in its tests may be mere consequences.
    fatal = [fault for part, fault in found if not part or fault.needs_cuda]
    headers = [fault for fault in faults if missing_header(fault.message)]
    return BuiltFile(staged, None, (*headers, *(fatal or (fault for _, fault in found))))


def _causes(
    found: Iterable[tuple[_Part | None, BuildFault]],
) -> list[tuple[_Part | None, BuildFault]]:
    """After a part's first error, only one that names a member of something is news."""
    causes, seen = [], set()
    for part, fault in found:
        if part not in seen or re.search("::|<", fault.api or ""):
            causes.append((part, fault))
        seen.add(part)
    return causes


def _graph(harness: Harness, prelude: Prelude | None, name: str) -> str:
    graph, flags, after = harness.graph(), harness.flags(prelude), [str(harness.layer_stamp)]
    if prelude:
        flags += harness.compiler.use_precompiled(harness.precompiled(prelude))
        after.append(str(harness.precompiled(prelude)))
    graph.compile(name, f"{name}.o", flags, after=after)
    graph.link([f"{name}.o"], f"{name}.so", [str(harness.main)], after=[str(harness.main)])
    return graph.text()


def _fault(
    staged: Staged, error: CompilerError, left_out: dict[_Part, list[BuildFault]]
) -> BuildFault:
    api = missing_api(error.message)
    for part, faults in left_out.items():
        if part.helper and api and api.rpartition("::")[2] == part.helper:
            return faults[0]  # It is missing only because it was left out.
    places = (staged.place(*place) for place in error.places)
    place = next(filter(None, places), staged.source.title)
    message = re.sub(r" \[with .*|; did you mean .*", "", error.message)[:_LONGEST_MESSAGE]
    return BuildFault(printable(f"{place}: {message}"), api, needs_cuda=needs_cuda(error.message))


def _part_with(source: CppTestFile, error: CompilerError) -> _Part | None:
    """A test comes first: an error in a template is that of the test that instantiates it."""
    lines = [line for path, line in error.places if is_test_copy(path)]
    if lines and missing_header(error.message):
        start = sum(len(line) + 1 for line in source.code.split("\n")[: lines[0] - 1])
        include = re.compile(r"[ \t]*#[ \t]*include.*").match(source.code, start)
        is_whole_line = include and not any(
            block.span[0] <= start < block.span[1] for block in source.blocks
        )
        if include and is_whole_line:
            return _Part(include.span())
    for part in (*(_Part(block.span, block) for block in source.blocks), *_helpers(source)):
        first, last = (line_at(source.code, offset) for offset in part.span)
        if any(first <= line <= last for line in lines):
            return part
    return None


def _helpers(source: CppTestFile) -> list[_Part]:
    """Not one of several overloads, for its callers would quietly get another."""
    functions = [each for each in find_definitions(source.text) if each.is_function]
    counts = Counter(each.name for each in functions)
    tests = [block.span for block in source.blocks]
    return [
        _Part(each.span, helper=each.name)
        for each in functions
        if counts[each.name] == 1
        and not each.name.isupper()
        and not any(start < each.span[1] and each.span[0] < end for start, end in tests)
    ]
