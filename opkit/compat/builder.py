"""Building one test file against one framework, and as much of it as will compile.

A test, a helper function or an #include that has an error is blanked, and the rest is tried again.
One call that a framework lacks thus costs the cases that make it, and no others.
"""

import itertools
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opkit.base import cache
from opkit.base.files import digest
from opkit.base.messages import joined
from opkit.base.writing import write_if_changed
from opkit.build.diagnostics import CompilerError, parse_errors, raise_if_machine_at_fault
from opkit.build.ninja_runner import locked, run_ninja
from opkit.compat.googletest import require_stand_in_suffices
from opkit.compat.harness import Harness, prelude_for
from opkit.compat.lines import printable
from opkit.compat.missing import MissingApi, MissingKind, find_missing_api, with_callees_named
from opkit.compat.sources import CppTest, CppTestFile
from opkit.compat.staging import Staged, copy_name, is_test_copy
from opkit.source.cpp import find_definitions
from opkit.source.spans import Span, line_at

_LONGEST_MESSAGE = 240


@dataclass(frozen=True)
class BuildFault:
    """One error of the compiler, the linker or the loader."""

    message: str
    """The error, after its place in the user's file."""
    missing: MissingApi | None = None
    test: CppTest | None = None
    """The test that was left out because of the error."""

    @property
    def lacks_header(self) -> bool:
        return self.missing is not None and self.missing.kind is MissingKind.HEADER

    @property
    def needs_cuda(self) -> bool:
        return self.missing is not None and self.missing.is_cuda_header


@dataclass(frozen=True)
class BuiltFile:
    staged: Staged
    library: Path | None
    """`None` if no part of the file compiles."""
    faults: tuple[BuildFault, ...]


@dataclass(frozen=True)
class _Removable:
    """A part of the file that can be left out: a test, a helper function or an #include."""

    span: Span
    test: CppTest | None = None
    helper: str = ""


_LeftOut = Mapping[_Removable, Sequence[BuildFault]]
_PlacedFault = tuple[_Removable | None, BuildFault]


def build(source: CppTestFile, harness: Harness, scratch: Path) -> BuiltFile:
    """Build the file, and copy its library into `scratch`, where no other run will replace it."""
    if not harness.googletest:
        require_stand_in_suffices(source)
    prelude = prelude_for(source.text)
    # The lease is renewed for each file, or it would run out during a long run of files.
    cache.lease("compat", harness.directory.name)
    harness.prepare_for_tests(prelude)
    directory = cache.lease("compat", digest(str(source.path.absolute()), harness.directory.name))
    staged = Staged(source)
    left_out: dict[_Removable, list[BuildFault]] = {}
    with locked(directory) as lock:
        # Each attempt leaves out at least one more part, or is the last.
        for attempt in itertools.count():
            name = copy_name(attempt)
            for file, text in staged.files(name, [part.span for part in left_out]).items():
                write_if_changed(directory / file, text)
            write_if_changed(directory / "build.ninja", harness.test_graph(name, prelude).text())
            failure = run_ninja(directory, lock, [f"{name}.so"])
            if failure is None:
                library = Path(shutil.copy(directory / f"{name}.so", scratch))
                return BuiltFile(staged, library, _all_faults(left_out))
            raise_if_machine_at_fault(failure)
            found = _faults_in(failure, staged, left_out)
            fresh = [(part, fault) for part, fault in found if part and part not in left_out]
            if not fresh or any(fault.needs_cuda for _, fault in found):
                break
            for part, fault in fresh:
                left_out.setdefault(part, []).append(replace(fault, test=part.test))
    # Beside what stops the whole file, the errors in its tests may be mere consequences.
    fatal = [fault for part, fault in found if not part or fault.needs_cuda]
    headers = [fault for fault in _all_faults(left_out) if fault.lacks_header]
    return BuiltFile(staged, None, (*headers, *(fatal or (fault for _, fault in found))))


def _all_faults(left_out: _LeftOut) -> tuple[BuildFault, ...]:
    return tuple(fault for faults in left_out.values() for fault in faults)


def _faults_in(failure: str, staged: Staged, left_out: _LeftOut) -> list[_PlacedFault]:
    """Return the errors in a failed build's output, each with the part of the file that has it."""
    errors = parse_errors(with_callees_named(failure))
    if not errors:
        errors = [CompilerError(" ".join(failure.splitlines()[-4:-1]))]
    return _without_consequences(
        (_part_with(staged.source, error), _fault_of(error, staged, left_out)) for error in errors
    )


def _without_consequences(found: Iterable[_PlacedFault]) -> list[_PlacedFault]:
    """Keep each part's first error, and the later ones that name a further missing API.

    The others are mostly about variables that the first error kept from being declared.
    """
    causes, seen = [], set()
    for part, fault in found:
        if part not in seen or (fault.missing and fault.missing.is_qualified):
            causes.append((part, fault))
        seen.add(part)
    return causes


def _fault_of(error: CompilerError, staged: Staged, left_out: _LeftOut) -> BuildFault:
    missing = find_missing_api(error.message)
    if missing and missing.kind is MissingKind.NAME:
        for part, faults in left_out.items():
            if part.helper == missing.name.rpartition("::")[2]:
                return faults[0]  # The helper is missing only because it was left out.
    places = (staged.place(*place) for place in error.places)
    place = next(filter(None, places), staged.source.title)
    message = re.sub(r" \[with .*|; did you mean .*", "", error.message)[:_LONGEST_MESSAGE]
    return BuildFault(joined(": ", [printable(place), printable(message)]), missing)


def _part_with(source: CppTestFile, error: CompilerError) -> _Removable | None:
    """Return the part to leave out for an error, or None if the error stops the whole file."""
    lines = [line for path, line in error.places if is_test_copy(path)]
    missing = find_missing_api(error.message)
    lacks_header = missing is not None and missing.kind is MissingKind.HEADER
    if lines and lacks_header and (include := _directive_at(source, lines[0])):
        return include
    # Tests come first, as an error in a template is that of the test that instantiates it.
    tests = [_Removable(test.span, test) for test in source.blocks]
    for part in (*tests, *_helpers(source)):
        first, last = (line_at(source.code, offset) for offset in part.span)
        if any(first <= line <= last for line in lines):
            return part
    return None


def _directive_at(source: CppTestFile, number: int) -> _Removable | None:
    """Return the line with this number, if it is a directive that stands outside every test.

    It is taken by its number, as `find_includes` does not see an #include of a macro.
    """
    *before, line = source.code.split("\n")[:number]
    start = sum(len(each) + 1 for each in before)
    is_in_test = any(test.span[0] <= start < test.span[1] for test in source.blocks)
    if is_in_test or not line.lstrip().startswith("#"):
        return None
    return _Removable((start, start + len(line)))


def _helpers(source: CppTestFile) -> list[_Removable]:
    """Return the functions that can be left out.

    One of several overloads cannot, for its callers would quietly get another.
    """
    functions = [each for each in find_definitions(source.text) if each.is_function]
    counts = Counter(each.name for each in functions)
    tests = [test.span for test in source.blocks]
    return [
        _Removable(each.span, helper=each.name)
        for each in functions
        if counts[each.name] == 1
        and not each.name.isupper()
        and not any(start < each.span[1] and each.span[0] < end for start, end in tests)
    ]
