"""From all that a compiler printed to the few lines that the user needs."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from opkit.build.places import locate, own_file
from opkit.emit.cpp_source import code_of
from opkit.errors import OpkitError
from opkit.files import text_or_nothing

_MOST_ERRORS = 5
_LOCATED = re.compile(
    r"(?:In file included from |\s+from )?([^\s:][^:]*):(\d+)(?::\d+)?[:,]\s*"
    r"(?:(fatal error|error|warning|note): )?(.*)"
)
_NVCC_ERROR = re.compile(r"(.+)\((\d+)\): (?:catastrophic )?error(?: #\S+)?: (.*)")
_NVCC_CONTEXT = re.compile(
    r"\s+(?:detected during )?instantiation of .* at line (\d+)(?: of (.+))?"
)
MISSING_HEADER = re.compile(r"(\S+): No such file or directory$|'(\S+)' file not found")
_NOISE = [
    (r" \[with [^\n]*\]|\s*\{aka '[^']*'\}| \(aka '[^']*'\)", ""),
    (r"std::(?:__cxx11::)?basic_string<char[^>]*(?:> )?>", "std::string"),
    (r"\bphi::|\bcommon::(?=DDim)", ""),
]
_MACHINE_FAULTS = {
    r"No space left on device|Disk quota exceeded|File size limit exceeded": (
        "The disk that holds the cache is full. Free some space, or set OPKIT_CACHE."
    ),
    r"Killed signal|: Killed$|^Killed$|out of memory|Cannot allocate memory": (
        "The compiler was killed, most likely for want of memory. It needs about 1 GB."
    ),
    r"^ninja: (?:build stopped: interrupted|error|fatal).*": "The build stopped. Run it again.",
}
# What a kernel gets from the real kernel_registry.h, and not from the light one, is a type, a
# macro, a member of a namespace or a function named in Paddle's style. It is never a local.
_MAY_BE_IN_REAL_REGISTRY = re.compile(
    r"'[A-Z]\w*' (?:was not declared|has not been declared|does not name)"
    r"|(?:undeclared identifier|unknown type name|no template named) '[A-Z]"
    r"|is not a member of|in namespace '|incomplete type|undefined template"
    r"|that depend on a template parameter, so a declaration of '[A-Z]"
)


@dataclass
class CompilerError:
    message: str
    places: list[tuple[str, int]] = field(default_factory=list)
    """Where it is, then how the compiler got there."""


def raise_if_machine_at_fault(output: str) -> None:
    for pattern, remedy in _MACHINE_FAULTS.items():
        if match := re.search(pattern, output, re.MULTILINE):
            raise OpkitError(f"{remedy} ({match[0]})")


def may_need_real_registry(output: str) -> bool:
    """Whether these errors could be the light kernel_registry.h's doing, and not the user's."""
    return any(
        _MAY_BE_IN_REAL_REGISTRY.search(error.message)
        or (error.places and "/include/paddle/" in error.places[0][0])
        for error in parse_errors(output)
        if not MISSING_HEADER.search(error.message)
    )


def evidence(output: str, directory: Path) -> str:
    """Each error, with its file's name and its line of source. Paths are from `directory`."""
    lines = []
    for error in parse_errors(output):
        lines.append(error.message)
        for path, number in error.places[:1]:
            file = directory / path
            text = text_or_nothing(file)
            lines += (
                re.findall(r"/(?:paddle/phi|Eigen)(/.*)", path) if Path(path).is_absolute() else []
            )
            lines += code_of(text).splitlines()[number - 1 : number]
    return "\n".join(lines)


def summarise(output: str, folder: Path) -> str:
    """Each distinct error once, at the nearest line that is the user's."""
    found: dict[str, str] = {}
    for error in parse_errors(output):
        own = [(name, line) for path, line in error.places if (name := own_file(folder, path))]
        message = error.message
        for pattern, replacement in _NOISE:
            message = re.sub(pattern, replacement, message)
        message = message if len(message) < 400 else message[:400] + "..."
        if missing := MISSING_HEADER.search(message):
            message += f". {_remedy_for(missing[1] or missing[2])}"
        place, _, source = locate(folder, *own[0]).partition("\n") if own else ("", "", "")
        # One mistake in a template is reported again for each dtype, in slightly other words.
        found.setdefault(
            place or message, f"{place or 'build'}: error: {message}\n{source}".rstrip()
        )
    shown = list(found.values())[:_MOST_ERRORS] or output.strip().splitlines()[-10:]
    if len(found) > _MOST_ERRORS:
        shown.append(f"... and {len(found) - _MOST_ERRORS} more")
    return "\n".join(shown)


def _remedy_for(header: str) -> str:
    lead = "Neither the folder's kernels/ nor the Paddle wheel has this header. "
    if (own := header.removeprefix("paddle/phi/")).startswith("kernels/"):
        return f"{lead}Write it as {own}, or copy it there from a checkout"
    if header.startswith("paddle/"):
        return f"{lead}It is of another version of Paddle, or its build makes it: do without it"
    return f"{lead}If it is a library's, install that and add its include folder to CPATH"


def parse_errors(output: str) -> list[CompilerError]:
    """g++ prints how it reached an error before it, and clang++ and nvcc after it."""
    errors: list[CompilerError] = []
    leading: list[tuple[str, int]] = []
    includes: list[tuple[str, int]] = []
    included_from: list[tuple[CompilerError, list[tuple[str, int]]]] = []
    in_error = False
    for line in output.splitlines():
        if linker := re.search(r"multiple definition of .*?'(?=;|$)|duplicate symbol.*", line):
            errors.append(CompilerError(linker[0]))
        elif match := _NVCC_ERROR.fullmatch(line):
            errors.append(CompilerError(match[3], [(match[1], int(match[2]))]))
        elif (match := _NVCC_CONTEXT.fullmatch(line)) and errors and errors[-1].places:
            errors[-1].places.append((match[2] or errors[-1].places[0][0], int(match[1])))
        elif match := _LOCATED.fullmatch(line):
            place, severity = (match[1], int(match[2])), match[3]
            if severity is None:
                (leading if line.startswith(match[1]) else includes).append(place)
            elif severity == "note":
                if in_error and re.match("in (instantiation|expansion)|expanded|while", match[4]):
                    errors[-1].places.append(place)
            else:
                if in_error := severity != "warning":
                    errors.append(CompilerError(match[4], [place, *leading]))
                    included_from.append((errors[-1], includes))
                leading, includes = [], []
    for before, error in pairwise(errors):
        # A compiler does not repeat how it reached a template that the last error came through.
        if len(error.places) == 1 and Path(file := error.places[0][0]).is_absolute():
            error.places += before.places[1:] if file in dict(before.places) else []
    # Last, as the line that instantiates a template says more than the one that includes it.
    for error, places in included_from:
        error.places += places
    return errors
