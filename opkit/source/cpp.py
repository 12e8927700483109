"""Finding functions and kernel registrations in the user's C++."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

import tree_sitter
import tree_sitter_cpp

from opkit.source.brackets import Unbalanced, pair_brackets
from opkit.source.spans import Span, blanked, line_at


@dataclass(frozen=True)
class CppParameter:
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


@dataclass(frozen=True)
class Function:
    name: str
    line: int
    parameters: tuple[CppParameter, ...]
    parameter_texts: tuple[str, ...]
    """As written, with any `UNUSED` or default."""
    parameters_span: Span
    """With the parentheses."""
    body_span: Span | None
    """With the braces; `None` for a declaration."""


@dataclass(frozen=True)
class Registration:
    """One use of PD_REGISTER_KERNEL."""

    kernel: str
    backend: str
    function: str
    cpp_types: tuple[str, ...]
    line: int
    span: Span
    host_inputs: frozenset[int]
    """The kernel's inputs that the braces after it ask to have on the CPU, by position."""


@dataclass(frozen=True)
class Definition:
    """Anything named at namespace level: a function, a class, an alias, a variable or a macro."""

    name: str
    is_function: bool
    span: Span
    namespaces: tuple[str, ...]
    """Outermost first. An unnamed one is empty."""


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))


_COMMENT_OR_STRING = re.compile(
    r"""
    //(?:\\\r?\n|[^\n])*                                # A backslash continues a comment.
    | /\*.*?\*/
    | (?<=R)"([^\s()\\"]{0,16})\(.*?\)\1"                # A raw string.
    | "(?:\\.|[^"\\\n])*"
    | (?<![0-9A-Fa-f])'(?:\\.[0-9A-Fa-f]*|[^'\\\n])'    # After a digit, ' separates thousands.
    """,
    re.DOTALL | re.VERBOSE,
)
_NAMESPACE_HEAD = re.compile(r'(?:\bnamespace\b[\w\s:]*|\bextern\s*" *"\s*)\Z')
_BACKENDS = {"KPS": "GPU"} | {n: n for n in ("CPU", "GPU", "GPUDNN", "XPU", "Custom", "OneDNN")}
_ON_HOST = re.compile(r"InputAt\((\d+)\)\s*\.SetBackend\([\s\w:]*\bCPU\)")
_ANNOTATION = re.compile(r"\b(?:UNUSED|PADDLE_API|TEST_API|HOSTDEVICE)\b")


def code_of(text: str) -> str:
    """Code alone, in ASCII and of the same length, so that byte offsets are text offsets."""

    def blank(match: re.Match[str]) -> str:
        spaces = blanked(match[0])
        quote = match[0][0]
        return f"{quote}{spaces[1:-1]}{quote}" if quote in "'\"" else spaces

    code = _ANNOTATION.sub(blank, _COMMENT_OR_STRING.sub(blank, text))
    return code.encode("ascii", errors="replace").decode()


def find_functions(text: str) -> list[Function]:
    """Those declared or defined at namespace level, under their unqualified names."""
    code = _outline(code_of(text))
    functions = []
    for owner, declarator in _declarators(_parser().parse(code.encode()).root_node):
        name, listed = (declarator.child_by_field_name(f) for f in ("declarator", "parameters"))
        if name is None or listed is None:
            continue
        body = owner.child_by_field_name("body")
        # Each runs from comma to comma, which takes in the annotations that were blanked.
        cuts = [child.start_byte for child in listed.children if child.type in ("(", ",", ")")]
        spans = [(a + 1, b) for a, b in pairwise(cuts) if code[a + 1 : b].strip()]
        functions.append(
            Function(
                name=code[name.start_byte : name.end_byte].rpartition("::")[2].strip(),
                line=line_at(code, name.start_byte),
                parameters=tuple(_parameter(code[start:end]) for start, end in spans),
                parameter_texts=tuple(text[start:end].strip() for start, end in spans),
                parameters_span=(listed.start_byte, listed.end_byte),
                body_span=(body.start_byte, body.end_byte) if body else None,
            )
        )
    return functions


def _outline(code: str) -> str:
    """Blank all between braces but a namespace's, so that no slip there can mislead the parser."""
    try:
        pairs = pair_brackets(code)
    except Unbalanced:
        return code
    pieces, kept_from, previous = [], 0, 0
    for start, end in sorted(pairs.items()):
        if start < kept_from or code[start] != "{":
            continue
        if not _NAMESPACE_HEAD.search(code, previous, start):
            pieces += [code[kept_from : start + 1], blanked(code[start + 1 : end])]
            kept_from = end
        previous = max(start, kept_from)
    return "".join([*pieces, code[kept_from:]])


@lru_cache(maxsize=8)
def find_definitions(text: str) -> tuple[Definition, ...]:
    code = code_of(text)

    def within(node: tree_sitter.Node, namespaces: tuple[str, ...]) -> Iterator[Definition]:
        for child in node.named_children:
            if body := child.type == "namespace_definition" and child.child_by_field_name("body"):
                head = code[child.start_byte : body.start_byte]
                yield from within(body, (*namespaces, head.partition("namespace")[2].strip()))
            elif child.type in ("preproc_if", "preproc_ifdef"):
                yield from within(child, namespaces)
            elif name := _name_defined(code[child.start_byte : child.end_byte]):
                end = child.end_byte + code.startswith(";", child.end_byte)
                end = child.start_byte + len(text[child.start_byte : end].rstrip())
                is_function = child.type == "function_definition"
                yield Definition(name, is_function, (child.start_byte, end), namespaces)

    return tuple(within(_parser().parse(code.encode()).root_node, ()))


def _name_defined(code: str) -> str | None:
    head = re.split(r"[({=;\[]|(?<!:):(?!:)", re.sub(r"^template\s*<[^{(]*?>\n", "", code))[0]
    if flag := re.match(r"\w+_DECLARE_\w+\((\w+)\)", code):
        return f"FLAGS_{flag[1]}"
    if macro := re.match(r"#\s*(\w+)\s+(\w*)", code):
        return macro[2] if macro[1] == "define" else None
    words = re.findall(r"\w+", head)
    return words[-1] if len(words) > 1 and "namespace" not in words else None


def _declarators(node: tree_sitter.Node) -> Iterator[tuple[tree_sitter.Node, tree_sitter.Node]]:
    for child in node.children:
        if child.type == "function_declarator":
            yield node, child
        elif child.type not in ("compound_statement", "field_declaration_list"):
            yield from _declarators(child)


def _parameter(code: str) -> CppParameter:
    declaration = " ".join(code.partition("=")[0].split())
    match = re.fullmatch(r"(.*?[\s&*>])(\w+)", declaration)
    if match and match[1].strip() != "const":
        return CppParameter(match[1].strip(), match[2])
    return CppParameter(declaration, "")


def find_registrations(text: str) -> list[Registration]:
    code = code_of(text)
    found = []
    for match in re.finditer(r"\bPD_REGISTER_KERNEL\s*\(([^()]*)\)", code):
        words = ["".join(word.split()) for word in match[1].split(",")]
        if len(words) > 3:
            body = re.match(r".*?(?=\bPD_REGISTER_KERNEL|\Z)", code[match.end() :], re.DOTALL)
            on_host = _ON_HOST.findall(body[0] if body else "")
            place = line_at(code, match.start()), match.span(), frozenset(map(int, on_host))
            found.append(Registration(words[0], words[1], words[3], tuple(words[4:]), *place))
    return found


def registers(file: str, text: str, kernel: str, backend: str) -> bool:
    """By any of upstream's macros. One that names no backend is for its file's."""
    if kernel not in text or not file.endswith((".cc", ".cu")):
        return False
    own = "GPU" if file.endswith(".cu") else "CPU"
    macro = rf"\b(?:PD_)?REGISTER_\w*KERNEL\w*\(\s*{kernel}\s*,\s*(\w+)"
    return any(_BACKENDS.get(word, own) == backend for word in re.findall(macro, code_of(text)))


def same_type(left: str, right: str) -> bool:
    """Whether two spellings are plainly one type. An alias is not seen through."""

    def canonical(cpp: str) -> tuple[bool, str]:
        bare = re.sub(r"\b(?:phi|paddle|common|std|dtype)::|::|\bconst\b|\s", "", cpp)
        return "const" in cpp and bare.endswith(("&", "*")), bare.replace("int32_t", "int")

    return canonical(left) == canonical(right)
