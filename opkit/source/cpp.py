"""Parsing C++, and finding the functions and other definitions in it.

The text is read as it is written, with no preprocessor, and it need not compile. tree-sitter parses
the text's *code*: the same text with its comments and strings blank (see `code_of`). The code is as
long as the text, so each offset that is found in one holds in the other.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from opkit.source.brackets import Unbalanced, closing_bracket, pair_brackets, without_nested
from opkit.source.spans import Span, blanked, line_at, splice

# A worker in another environment imports this module, and has no tree-sitter.
if TYPE_CHECKING:
    from tree_sitter import Language, Node


@dataclass(frozen=True)
class CppParameter:
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


@dataclass(frozen=True)
class Function:
    """A declaration or a definition of a function."""

    name: str
    """Its name, without any namespace or class."""
    line: int
    returns_void: bool
    parameters: tuple[CppParameter, ...]
    parameter_texts: tuple[str, ...]
    """The parameters as written, with any `UNUSED` or default."""
    parameters_span: Span
    """The parameter list, with its parentheses."""
    body_span: Span | None
    """The body, with its braces. A declaration has none."""


@dataclass(frozen=True)
class Definition:
    """Anything named at namespace level: a function, a class, an alias, a variable or a macro."""

    name: str
    is_function: bool
    span: Span
    namespaces: tuple[str, ...]
    """The namespaces around it, outermost first. The name of an unnamed one is empty."""


@dataclass(frozen=True)
class MacroCall:
    """A macro that stands at namespace level as a statement would, such as a registration."""

    name: str
    arguments: tuple[str, ...]
    span: Span
    """It takes in the braces and the semicolon that may follow the arguments."""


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
_ANNOTATION = re.compile(r"\b(?:UNUSED|PADDLE_API|TEST_API|HOSTDEVICE)\b")
"""Paddle's macros that stand beside a type. A parser would take one for the type or the name."""
_CUDA_SYNTAX = re.compile(
    r"<<<.*?>>>|\b__(?:global|device|host|shared|constant|forceinline|restrict)__\b", re.DOTALL
)
_LEADING_ANNOTATION = re.compile(rf"(?:{_ANNOTATION.pattern}\s*)+\Z")
_SPECIFIER = re.compile(r"\b__(?:global|device|host|shared|constant|(?:force|no)?inline)__\b")
_ATTRIBUTE = re.compile(r"\b(?:alignas|__align__|__launch_bounds__|__attribute__)\s*\(")
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\r?\n|.)*", re.MULTILINE)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(?:if|el|endif)(?:\\\r?\n|.)*", re.MULTILINE)
_MACRO_CALL = re.compile(r"(?:\A|(?<=[;{})]))\s*\b([A-Z][A-Z0-9_]+)\s*\(")
_NAMESPACE_HEAD = re.compile(r'(?:\bnamespace\b[\w\s:]*|\bextern\s*" *"\s*)\Z')
_SCAFFOLDING = re.compile(
    r"^[ \t]*#[ \t]*(?:include|pragma).*|\bnamespace\s*[\w:]*\s*\{|[};]", re.MULTILINE
)


@lru_cache(maxsize=32)
def code_of(text: str) -> str:
    """Return the text with its comments, the insides of its strings and its annotations blank.

    The result is ASCII and has the text's length, so the parser's byte offsets are text offsets.
    """

    def blank(match: re.Match[str]) -> str:
        spaces = blanked(match[0])
        quote = match[0][0]
        return f"{quote}{spaces[1:-1]}{quote}" if quote in "'\"" else spaces

    code = _ANNOTATION.sub(blank, _COMMENT_OR_STRING.sub(blank, text))
    return code.encode("ascii", errors="replace").decode()


def without_comments(text: str) -> str:
    """Return the text with its comments cut out. Its strings stay, and its offsets do not."""
    return _COMMENT_OR_STRING.sub(lambda match: "" if match[0][0] == "/" else match[0], text)


def comments_in(text: str) -> list[str]:
    return [match[0] for match in _COMMENT_OR_STRING.finditer(text) if match[0][0] == "/"]


def without_cuda_syntax(code: str) -> str:
    """Return code with CUDA's keywords and launch shapes blank, which C++'s grammar lacks."""
    return _CUDA_SYNTAX.sub(lambda match: blanked(match[0]), code)


def without_directives(code: str) -> str:
    """Return code with its directives blank, so the branches of an #if follow one another."""
    return _DIRECTIVE.sub(lambda match: blanked(match[0]), code)


def parse(code: str) -> Node:
    """Return the root of the syntax tree. `code` is what `code_of` gives, or a part of that."""
    from tree_sitter import Parser

    # A parser holds state, so threads cannot share one. Making one costs next to nothing.
    return Parser(_language()).parse(code.encode()).root_node


@cache
def _language() -> Language:
    import tree_sitter_cpp
    from tree_sitter import Language

    return Language(tree_sitter_cpp.language())


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def find_functions(text: str) -> list[Function]:
    """Return the functions that are declared or defined at namespace level."""
    code = _outline(code_of(text))
    functions = []
    for owner, declarator in _declarators(parse(code)):
        name = declarator.child_by_field_name("declarator")
        listed = declarator.child_by_field_name("parameters")
        if name is None or listed is None:
            continue
        body = owner.child_by_field_name("body")
        # A parameter runs from comma to comma, which takes in the annotations that were blanked.
        cuts = [child.start_byte for child in listed.children if child.type in ("(", ",", ")")]
        spans = [(a + 1, b) for a, b in pairwise(cuts) if code[a + 1 : b].strip()]
        functions.append(
            Function(
                name=text_of(name).rpartition("::")[2].strip(),
                line=line_at(code, name.start_byte),
                returns_void=code[owner.start_byte : name.start_byte].split()[-1:] == ["void"],
                parameters=tuple(_parameter(code[start:end]) for start, end in spans),
                parameter_texts=tuple(text[start:end].strip() for start, end in spans),
                parameters_span=(listed.start_byte, listed.end_byte),
                body_span=(body.start_byte, body.end_byte) if body else None,
            )
        )
    return functions


def functions_named(text: str, names: Collection[str]) -> list[Function]:
    """Return the functions of these names. A text that has none of the names is not parsed."""
    if not any(name in text for name in names):
        return []
    return [function for function in find_functions(text) if function.name in names]


def _outline(code: str) -> str:
    """Blank all between braces but a namespace's, so that no slip there can mislead the parser."""
    try:
        # The other branches of an #if are counted too, unless each opens the same block anew.
        pairs = pair_brackets(_CONDITIONAL.sub(lambda match: blanked(match[0]), code))
    except Unbalanced:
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


def _declarators(node: Node) -> Iterator[tuple[Node, Node]]:
    """Yield each function declarator outside any body or class, after the node that holds it."""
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


def split_arguments(code: str, opening: int) -> list[Span] | None:
    """Return the arguments in the parentheses at `opening`, or None if those are not closed.

    A comma between the angle brackets of a template's arguments separates nothing.
    """
    closing = closing_bracket(code, opening)
    if closing is None:
        return None
    flat = without_template_arguments(without_nested(code[opening + 1 : closing], "()[]{}"))
    cuts = [opening, *(opening + 1 + comma.start() for comma in re.finditer(",", flat)), closing]
    return [(a + 1, b) for a, b in pairwise(cuts) if code[a + 1 : b].strip()]


def without_template_arguments(code: str) -> str:
    """Return code with each <...> blank. Upstream's style sets a comparison between spaces."""
    count = 1
    while count:
        code, count = re.subn(
            r"(?:(?<=\w)|(?<=template ))<(?:[^<>;{}]|->)*>", lambda match: blanked(match[0]), code
        )
    return code


@lru_cache(maxsize=64)
def find_macro_calls(text: str) -> tuple[MacroCall, ...]:
    """Return the macros that are called at namespace level, in the order written."""
    code = code_of(text)
    outline = without_directives(_outline(code))
    calls: list[MacroCall] = []
    for match in _MACRO_CALL.finditer(outline):
        spans = split_arguments(outline, match.end() - 1)
        if spans is None or (calls and match.start(1) < calls[-1].span[1]):
            continue
        end = (closing_bracket(outline, match.end() - 1) or 0) + 1
        tail = re.compile(r"(?:\s*\{[^{}]*\})?(?:[ \t]*;)?").match(outline, end)
        arguments = tuple(code[slice(*span)].strip() for span in spans)
        calls.append(MacroCall(match[1], arguments, (match.start(1), tail.end() if tail else end)))
    return tuple(calls)


@lru_cache(maxsize=64)
def find_definitions(text: str) -> tuple[Definition, ...]:
    """Return all that is named at namespace level, in the order written.

    A member that is defined outside its class has the name of the class.
    """
    # A parser cannot read a macro that stands for definitions, and would lose those that follow.
    code = _outline(code_of(text))
    code = splice(code, [(c.span, blanked(code[slice(*c.span)])) for c in find_macro_calls(text)])
    code = _with_plain_specifiers(code)
    code = _CONDITIONAL.sub(lambda match: blanked(match[0]), code)

    def within(node: Node, namespaces: tuple[str, ...]) -> Iterator[Definition]:
        for child in node.named_children:
            body = child.child_by_field_name("body")
            if child.type == "namespace_definition" and body:
                head = code[child.start_byte : body.start_byte]
                yield from within(body, (*namespaces, head.partition("namespace")[2].strip()))
            elif name := _name_defined(text_of(child)):
                start, end = child.start_byte, child.end_byte
                # The node of a class stops before its semicolon, and a macro's after its newline.
                if code.startswith(";", end):
                    end += 1
                end = start + len(text[start:end].rstrip())
                annotation = _LEADING_ANNOTATION.search(text, text.rfind("\n", 0, start) + 1, start)
                start = annotation.start() if annotation else start
                is_function = child.type == "function_definition"
                yield Definition(name, is_function, (start, end), namespaces)

    return tuple(within(parse(code), ()))


def _with_plain_specifiers(code: str) -> str:
    """Return code with `inline` for each specifier of CUDA's, so that a definition starts there."""
    code = _SPECIFIER.sub(lambda match: "inline".ljust(len(match[0])), code)
    for match in _ATTRIBUTE.finditer(code):
        if end := closing_bracket(code, match.end() - 1):
            code = code[: match.start()] + blanked(code[match.start() : end + 1]) + code[end + 1 :]
    return without_cuda_syntax(code)


def _name_defined(code: str) -> str | None:
    """Return the name that one piece of code at namespace level defines, if it defines any."""
    if flag := re.match(r"\w+_DECLARE_\w+\((\w+)\)", code):
        return f"FLAGS_{flag[1]}"
    if macro := re.match(r"#\s*(\w+)\s+(\w*)", code):
        return macro[2] if macro[1] == "define" else None
    if typedef := re.match(r"typedef\b.*?(?:\(\s*\*\s*(\w+)\s*\)|\}\s*(\w+)\s*;)", code, re.DOTALL):
        return typedef[1] or typedef[2]
    # The name is the last word before the parameters, the body, the value or the base classes.
    head = re.split(r"[({=;\[]|(?<!:):(?!:)", without_template_arguments(code))[0]
    if member := re.search(r"\b([A-Z]\w*)\s*::\s*~?\w+\s*\Z", head):
        return member[1]
    words = [word for word in re.findall(r"\w+", head) if word not in ("template", "final")]
    return words[-1] if len(words) > 1 and "namespace" not in words else None


def first_line_outside_definitions(text: str) -> int | None:
    """Return the first line of code that is no definition, include, pragma or namespace brace."""
    code = code_of(text)
    spans = [each.span for each in find_definitions(text)]
    rest = splice(code, [(span, blanked(code[slice(*span)])) for span in spans])
    rest = _SCAFFOLDING.sub(lambda match: blanked(match[0]), rest)
    found = re.search(r"\S", rest)
    return line_at(rest, found.start()) if found else None


def with_comment(text: str, span: Span) -> Span:
    """Return a span that also takes in the lines of // comments just above this one."""
    start, end = span
    while start > 0:
        line_above = text.rfind("\n", 0, start - 1) + 1
        if not text.startswith("//", line_above):
            break
        start = line_above
    return start, end


def same_type(left: str, right: str) -> bool:
    """Return whether two spellings are plainly one type. An alias is not seen through."""

    def canonical(cpp: str) -> tuple[bool, str]:
        bare = re.sub(r"\b(?:phi|paddle|common|std|dtype)::|::|\bconst\b|\s", "", cpp)
        return "const" in cpp and bare.endswith(("&", "*")), bare.replace("int32_t", "int")

    return canonical(left) == canonical(right)
