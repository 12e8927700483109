"""The warnings that upstream's build makes errors, as they are found in an op's own files."""

from pathlib import Path

from opkit.base.files import text_or_nothing
from opkit.build.diagnostics import parse_warnings
from opkit.build.graph import WARNINGS
from opkit.build.staging import own_file, units_of
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import OpSources

_SPARED = """
    unused-parameter unused-function array-bounds ignored-attributes int-in-bool-context
    implicit-fallthrough deprecated-copy ignored-qualifiers parentheses unknown-warning-option
    unused-private-field unused-const-variable inconsistent-missing-override
    bitwise-instead-of-logical overloaded-virtual defaulted-function-deleted
"""
UPSTREAMS_WARNINGS = ("-Wall", "-Wextra", *(f"-Wno-{name}" for name in _SPARED.split()))
"""Its cmake/flags.cmake has -Werror with these two, and turns off or spares the others."""


def warnings_in(directory: Path, spec: OpSpec, sources: OpSources) -> list[tuple[str, int, str]]:
    """Return the file, line and text of each warning that a traced build has kept."""
    found = set()
    for unit in [*units_of(spec, sources, "CPU"), "own_infer_meta.cc"]:
        output = text_or_nothing(directory / "objects" / f"{unit}.o{WARNINGS}")
        for path, line, text in parse_warnings(output):
            if file := own_file(sources, path):
                found.add((file, line, text))
    # A template gives its warning again for each dtype, in words that differ only by the type.
    by_option = {
        (*warning[:2], warning[2].rpartition("[")[2]): warning for warning in sorted(found)
    }
    return list(by_option.values())
