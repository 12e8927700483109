"""From all of a compiler's errors to the few lines that the user needs."""

import re
from dataclasses import dataclass
from pathlib import Path

from opkit.base.messages import Message, lines, sentences
from opkit.build.diagnostics import Candidate, CompilerError, parse_errors
from opkit.build.staging import own_file
from opkit.spec.sources import OpSources, SourcePlace

_MOST_ERRORS = 5
_MOST_CANDIDATES = 3
_LONGEST_MESSAGE = 400
_WRONG_COUNT = re.compile(r"expects \d+ arg|requires .*argument|number of parameters")
_INCLUDE_FOLDER = re.compile(r".*/(?:include|(?:un)?fitted|eigen3|cccl)/")
_NOISE = [
    (r" \[with [^\n]*\]|\s*\{aka '[^']*'\}| \(aka '[^']*'\)", ""),
    (r"std::(?:__cxx11::)?basic_string<char[^>]*(?:> )?>", "std::string"),
    (r"\bphi::|\bcommon::(?=DDim)", ""),
]


@dataclass(frozen=True)
class Diagnostic:
    """One reason why a build failed."""

    text: str
    files: tuple[str, ...] = ()
    """The op's own files that it points to."""
    line: int = 0
    """Its line in the first of them, if it has one."""


def summarise(output: str, sources: OpSources) -> list[Diagnostic]:
    """Return each distinct error once, at the nearest line that is the user's."""
    found: dict[object, Diagnostic] = {}
    for error in parse_errors(output):
        own = [(name, line) for path, line in error.places if (name := own_file(sources, path))]
        place = sources.locate(*own[0]) if own else None
        # One mistake in a template is reported again for each dtype, in slightly other words.
        found.setdefault(
            own[0] if own else _tidied(error.message), _describe(error, place, sources)
        )
    if not found:
        tail = "\n".join(output.strip().splitlines()[-10:])
        return [Diagnostic(tail, tuple(name for name in sources.files if f"{name}:" in tail))]
    shown = list(found.values())[:_MOST_ERRORS]
    if len(found) > _MOST_ERRORS:
        shown.append(Diagnostic(Message("... and {count} more", count=len(found) - _MOST_ERRORS)))
    return shown


def _describe(error: CompilerError, place: SourcePlace | None, sources: OpSources) -> Diagnostic:
    text, code = _tidied(error.message), place.indented_code if place else ""
    if error.message.startswith("#error"):
        # The source line would only say the same again.
        text, code = _text_of_directive(error.message), ""
    elif error.missing_header:
        text = sentences(f"{text}.", *_remedy_for(error.missing_header))
    heading = Message(
        "{place}: error: {error}", place=place.title if place else _outer_place(error), error=text
    )
    notes = _notes(error, sources)
    files = [place.file] if place else []
    files += [file for note in notes for file in note.files]
    return Diagnostic(
        lines(heading, code, *(note.text for note in notes)),
        tuple(files),
        place.line if place else 0,
    )


def _outer_place(error: CompilerError) -> str:
    """Return where an error outside the op's files lies, by the name under which it is included."""
    if not error.places or not Path(error.places[0][0]).is_absolute():
        return "build"
    path, line = error.places[0]
    return f"{_INCLUDE_FOLDER.sub('', path)}:{line}"


def _tidied(message: str) -> str:
    for pattern, replacement in _NOISE:
        message = re.sub(pattern, replacement, message)
    return message if len(message) < _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "..."


def _text_of_directive(message: str) -> str:
    text = message.removeprefix("#error").strip()
    if quoted := re.fullmatch(r'"((?:[^"\\]|\\.)*)"', text):
        return re.sub(r'\\(["\\])', r"\1", quoted[1])
    return text or message


def _notes(error: CompilerError, sources: OpSources) -> list[Diagnostic]:
    """Return why the likeliest overloads do not fit the call.

    The user's own come first, and then those that take the right number of arguments.
    """

    def rank(candidate: Candidate) -> tuple[bool, bool]:
        is_own = own_file(sources, candidate.place[0]) is not None
        return not is_own, bool(_WRONG_COUNT.search(candidate.text))

    notes = []
    for candidate in sorted(error.candidates, key=rank):
        path, line = candidate.place
        name = own_file(sources, path)
        place = sources.locate(name, line).title if name else Path(path).name
        text = Message("  {place}: note: {note}", place=place, note=_tidied(candidate.text))
        notes.append(Diagnostic(text, (name,) if name else ()))
    notes = list(dict.fromkeys(notes))
    if len(notes) > _MOST_CANDIDATES:
        rest = Message("  ... and {count} more", count=len(notes) - _MOST_CANDIDATES)
        return [*notes[:_MOST_CANDIDATES], Diagnostic(rest)]
    return notes


def _remedy_for(header: str) -> tuple[Message, Message]:
    cause = Message("Neither the folder's kernels/ nor the Paddle wheel has this header.")
    own = header.removeprefix("paddle/phi/")
    if own.startswith("kernels/"):
        return cause, Message("Write it as {file}, or copy it there from a checkout", file=own)
    if header.startswith("paddle/"):
        return cause, Message(
            "It is of another version of Paddle, or its build makes it: do without it"
        )
    return cause, Message("If it is a library's, install that and add its include folder to CPATH")
