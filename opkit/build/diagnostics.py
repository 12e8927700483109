"""Taking apart what a compiler printed, and deciding whether the machine was at fault.

Much of that output is the user's own text: quoted source, names, and the messages of #error and
static_assert. So nothing here searches the whole output. It is first taken apart into errors, and
whatever decides who is at fault looks only at the compiler's own words.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, sentences

_LOCATED = re.compile(
    r"(?:In file included from |\s+from )?(\S.*?):(\d+)(?::\d+)?[:,]\s*"
    r"(?:(fatal error|error|warning|note): )?(.*)"
)
_NVCC_LOCATED = re.compile(
    r"(\S(?:(?!:\d+:).)*?)\((\d+)\): (catastrophic error|error|warning|note)(?: #\S+)?: (.*)"
)
_NVCC_CONTEXT = re.compile(
    r"\s+(?:detected during )?instantiation of .* at line (\d+)(?: of (.+))?"
)
_NVCC_ARGUMENTS = re.compile(r"\s+(argument types are: .*)")
_LINKER_ERROR = re.compile(r"multiple definition of .*?'(?=;|$)|duplicate symbol.*")
_GUTTER = re.compile(r" *(?:\d+|\+\+\+)? \|(.*)")
_CARET = re.compile(r"[\s~]*\^[\s~]*")
_NINJA_FAILED = "FAILED: "
_NINJA_PROGRESS = re.compile(r"\[\d+/\d+\] ")
_ERROR_DIRECTIVE = re.compile(r"\s*(?:#\s*(?:error|pragma\s+\w+\s+error)\b|_Pragma\b)")
_AUTHORED = r"#error|static.assert"
MISSING_HEADER = re.compile(
    rf"^(?!.*(?:{_AUTHORED})).*?(?:(\S+): No such file or directory$|'(\S+)' file not found)"
)
_NO_OVERLOAD = re.compile(r"no matching|no instance of|call .*is ambiguous")
_MACHINE_FAULTS = {
    r"(?<=[:\]] )'?(?:No space left on device|Disk quota exceeded|File too large)'?\.?$"
    r"|(?:^|(?<=: )|(?<=\[))File size limit exceeded(?= signal| \(|\]|$)|due to signal 25\b": (
        Message("The disk that holds the cache is full. Free some space, or set OPKIT_CACHE.")
    ),
    r"(?<=: )Killed signal terminated|(?:^|(?<=: ))Killed$|(?:with|due to) signal 9\b"
    r"|(?:^|(?<=: ))[Oo]ut of memory(?= allocating|\.?$)|(?<=: )Cannot allocate memory$"
    r"|(?<=instance of ')std::bad_alloc|(?<=^FAILED: \[)code=137": (
        Message("The compiler was killed, most likely for want of memory. It needs about 1 GB.")
    ),
    r"^ninja: (?:build stopped: interrupted|error|fatal).*": Message(
        "The build stopped. Run it again."
    ),
}
"""The words in which the tools say it, each with its remedy. 137 is the status after SIGKILL."""
# What a kernel gets from the real kernel_registry.h, and not from the light one, is a type, a
# macro, a member of a namespace or a function named in Paddle's style. It is never a local.
_MAY_BE_IN_REAL_REGISTRY = re.compile(
    r"'[A-Z]\w*' (?:was not declared|has not been declared|does not name)"
    r"|(?:undeclared identifier|unknown type name|no template named) '[A-Z]"
    r"|is not a member of|in namespace '|incomplete type|undefined template"
    r"|that depend on a template parameter, so a declaration of '[A-Z]"
)


@dataclass
class Candidate:
    """An overload that the compiler tried for a call, and why it does not fit."""

    place: tuple[str, int]
    text: str


@dataclass
class CompilerError:
    message: str
    places: list[tuple[str, int]] = field(default_factory=list)
    """Where it is, then how the compiler got there."""
    is_fatal: bool = False
    """Whether the compiler gave up here, as for a file that it cannot read or write."""
    candidates: list[Candidate] = field(default_factory=list)

    def __str__(self) -> str:
        return "".join(f"{path}:{line}: " for path, line in self.places[:1]) + self.message

    @property
    def is_authored(self) -> bool:
        """Whether the source dictates the message, by #error or static_assert."""
        return bool(re.match(_AUTHORED, self.message))

    @property
    def missing_header(self) -> str | None:
        match = MISSING_HEADER.search(self.message)
        return match[1] or match[2] if match and self.is_fatal else None

    @property
    def is_in_source(self) -> bool:
        """Whether any machine would give this error."""
        if self.is_fatal:
            return self.missing_header is not None
        # This is the one trouble of its own that g++ reports as an ordinary error.
        return not self.message.startswith("while writing precompiled header")


def raise_if_machine_at_fault(output: str) -> None:
    """Raise `OpkitError` if the build failed for want of disk or memory, or was stopped.

    An error in the source settles it the other way, since that build would fail on any machine.
    Without one, the only text of the user's in the output is in warnings and in file names.
    """
    errors = parse_errors(output)
    if any(error.is_in_source for error in errors):
        return
    said = [f": {error.message}" for error in errors]
    said += [line for line in compiler_lines(output) if not _diagnostic_in(line)]
    for pattern, remedy in _MACHINE_FAULTS.items():
        if match := re.search(pattern, "\n".join(said), re.MULTILINE):
            raise OpkitError(sentences(remedy, f"({match[0]})"))


def may_need_real_registry(output: str) -> bool:
    """Whether these errors could be the light kernel_registry.h's doing, and not the user's."""
    return any(
        _MAY_BE_IN_REAL_REGISTRY.search(error.message)
        or (error.places and "/include/paddle/" in error.places[0][0])
        for error in parse_errors(output)
        if not error.missing_header and not error.is_authored
    )


def split_by_command(output: str) -> list[str]:
    """Return what each of ninja's failed commands printed."""
    return re.split(rf"^(?={_NINJA_FAILED})", output, flags=re.MULTILINE)[1:] or [output]


def compiler_lines(output: str) -> list[str]:
    """Return the output's lines, without the source and the commands that it quotes."""
    return [line for line, is_source in _marked_lines(output) if not is_source]


def _marked_lines(output: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it is quoted source. ninja's echo of a command is left out.

    g++ and a newer clang++ quote source behind a gutter. nvcc and an older clang++ quote it bare,
    and it is known by the caret on the next line.
    """
    lines = output.split("\n")
    for before, line, after in zip(["", *lines[:-1]], lines, [*lines[1:], ""], strict=True):
        if _CARET.fullmatch(after):
            yield line, True
        elif gutter := _GUTTER.fullmatch(line):
            yield gutter[1], True
        elif not before.startswith(_NINJA_FAILED) and not _NINJA_PROGRESS.match(line):
            yield line, False


def _diagnostic_in(line: str) -> re.Match[str] | None:
    """Return a line's file, line number, severity and message, if it begins with a place."""
    return _NVCC_LOCATED.fullmatch(line) or _LOCATED.fullmatch(line)


def _add_note(error: CompilerError, place: tuple[str, int], note: str) -> None:
    if re.match("in (instantiation|expansion)|expanded|while", note):
        error.places.append(place)
    elif not _NO_OVERLOAD.match(error.message) or note.endswith("substitution failed:"):
        return
    elif note.startswith(" ") and error.candidates:
        # g++ gives the reason in an indented note of its own.
        error.candidates[-1].text += f": {note.strip()}"
    elif re.match("candidate|function|number of parameters", note):
        error.candidates.append(Candidate(place, note))


def parse_warnings(output: str) -> list[tuple[str, int, str]]:
    """Return the file, the line and the text of each warning."""
    found = filter(None, map(_diagnostic_in, compiler_lines(output)))
    return [(match[1], int(match[2]), match[4]) for match in found if match[3] == "warning"]


def parse_errors(output: str) -> list[CompilerError]:
    """Return the errors in the order in which they were printed.

    g++ prints how it reached an error before it, and clang++ and nvcc after it.
    """
    errors: list[CompilerError] = []
    leading: list[tuple[str, int]] = []
    includes: list[tuple[str, int]] = []
    included_from: list[tuple[CompilerError, list[tuple[str, int]]]] = []
    in_error = awaits_source = False
    for line, is_source in _marked_lines(output):
        if is_source:
            # clang++ prints an #error's text as if it were its own message.
            is_directive = awaits_source and _ERROR_DIRECTIVE.match(line)
            if is_directive and not errors[-1].is_authored:
                errors[-1].message = f"#error {errors[-1].message}"
            awaits_source = False
        elif (match := _NVCC_CONTEXT.fullmatch(line)) and in_error:
            errors[-1].places.append((match[2] or errors[-1].places[0][0], int(match[1])))
        elif (match := _NVCC_ARGUMENTS.fullmatch(line)) and in_error:
            errors[-1].message += f"; {match[1]}"
        elif (match := _diagnostic_in(line)) and match[3] == "note":
            awaits_source = False
            if in_error:
                _add_note(errors[-1], (match[1], int(match[2])), match[4])
        elif match and match[3]:
            in_error = awaits_source = match[3] != "warning"
            if in_error:
                places = [(match[1], int(match[2])), *leading]
                errors.append(CompilerError(match[4], places, is_fatal=match[3] != "error"))
                included_from.append((errors[-1], includes))
            leading, includes = [], []
        elif linker := _LINKER_ERROR.search(line):
            errors.append(CompilerError(linker[0]))
            in_error = awaits_source = False
        elif match:
            (leading if line.startswith(match[1]) else includes).append((match[1], int(match[2])))
    for before, error in pairwise(errors):
        # A compiler does not repeat how it reached a template that the last error came through.
        if len(error.places) == 1 and Path(file := error.places[0][0]).is_absolute():
            error.places += before.places[1:] if file in dict(before.places) else []
    # Last, as the line that instantiates a template says more than the one that includes it.
    for error, places in included_from:
        error.places += places
    return errors
