"""Finding, in a test's source, the call whose result a line of its output holds.

Take this test, and the line that starts with `Negative`:

    at::Tensor input = at::zeros({3});      // 1
    float* data = input.data_ptr<float>();  // 2
    data[0] = -1;                           // 3
    at::Tensor result = at::abs(input);     // 4
    file << "Negative ";                    // 5
    write_abs_result_to_file(&file, result);

The statements from that label up to the next one write the line. Going back from them, the
statements that set a variable which they read are collected, then those that set what these read,
and so on. That is a backward slice: here 4, 3, 2 and 1. The call is the statement in the slice that
calls the function under test, or else the last one that calls ATen at all. Its inputs are its own
backward slice. All this goes by names, and nothing is evaluated.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from opkit.compat.lines import printable
from opkit.compat.results import CallSite
from opkit.compat.signatures import function_under_test
from opkit.compat.sources import CppTest, CppTestFile, call_pattern
from opkit.source.brackets import end_of_block
from opkit.source.cpp import find_definitions, parse, text_of, without_comments
from opkit.source.spans import Span, line_at

_MOST_CALLS = 3
_MOST_INPUTS = 8
_LONGEST_STATEMENT = 240

_CONTAINERS = (
    "compound_statement",
    "try_statement",
    "catch_clause",
    "else_clause",
    "preproc_if",
    "preproc_ifdef",
    "preproc_elif",
    "preproc_else",
)
_LOOPS_AND_BRANCHES = ("for_statement", "for_range_loop", "while_statement", "if_statement")
_VARIABLE = re.compile(r"(?<![\w.:])(?<!->)[A-Za-z_]\w*\b(?!\s*::)")
_FUNCTION = re.compile(r"\b(?:at|torch|c10)::(?:\w+::)*([a-z_]\w*)\s*[(<]")
_METHOD = re.compile(r"(?:\.|->)([a-z_]\w*)\s*(?:<[\w\s:]*>\s*)?\(")
_READS_A_RESULT = re.compile(
    r"dim|numel|sizes?|strides?|scalar_type|dtype|device|options|defined|item|contiguous|toString"
    r"|(?:const_|mutable_)?data(?:_ptr)?|accessor"
)
"""The calls by which tests build inputs and print results. They are seldom what is being tested."""
_OTHER_CLASSES_METHODS = (
    *("createFile", "openAppend", "saveFile", "writeString"),
    *("get", "what", "str", "c_str", "push_back", "begin", "end"),
)
_VIEW_OF_DATA = re.compile(r"(\w+)\s*\.\s*(?:\w*data(?:_ptr)?|accessor)\b")


@dataclass(frozen=True)
class _Statement:
    span: Span
    reads: frozenset[str]
    defines: frozenset[str]
    """The variables that get a whole new value, so that no earlier statement matters to them."""
    changes: frozenset[str]
    """The variables that may be changed in part, as by `data[0] = 1` or `x.fill_(1)`."""
    is_output: bool


class CallSites:
    """The call sites of one file."""

    def __init__(self, source: CppTestFile) -> None:
        self._source = source
        function = function_under_test(source)
        self._subject = call_pattern(function) if function else None
        self._helpers = [each for each in find_definitions(source.text) if each.is_function]
        self._streams = {"file", *re.findall(r"\bFileManerger\b[\s*&]*(\w+)", source.code)}
        self._parsed: dict[Span, list[_Statement]] = {}

    def find(self, test: str, label: str) -> CallSite:
        """Return where the line with this label comes from. `test` is googletest's full name."""
        # A parameterised test is named Prefix/Suite.Name/0, and a typed one Suite/0.Name.
        name = re.sub(r"^\w+/(?=[A-Za-z_])|/\w+", "", test)
        block = next((each for each in self._source.blocks if each.name == name), None)
        if block is None:
            # A macro made the test. The label may still be found among its arguments.
            written = re.search(rf"\b{re.escape(label)}\b", self._source.text)
            return CallSite(self._place(written.start())) if written else CallSite()
        set_up = self._set_up(block)
        statements = set_up + self._statements(block.span)
        start, end = self._writing(statements, label, len(set_up))
        own = statements[start:end]
        outputs = [each for each in own if each.is_output]
        sliced = [each for each in _backward_slice(statements, outputs) if each not in set_up]
        calls = self._calls(sliced, own)
        if not calls:
            return CallSite(self._place(own[0].span[0] if own else block.span[0]))
        inputs = [each for each in _backward_slice(statements, calls) if each not in calls]
        texts = [self._text(each.span) for each in inputs if not each.is_output]
        if len(texts) > _MOST_INPUTS:
            texts[_MOST_INPUTS - 2 : -1] = ["..."]
        if not self._calls_subject(calls[0].span):
            texts += map(self._text, self._helpers_with_subject(calls[0]))
            # What is tested may be a method that the line is written with, as in `x.stride(0)`.
            readers = [each for each in outputs if each not in calls and self._methods(each)]
            calls = calls + readers[: _MOST_CALLS - 1]
        call = "\n".join(self._text(each.span) for each in calls)
        return CallSite(self._place(calls[0].span[0]), call, tuple(texts))

    def _writing(self, statements: Sequence[_Statement], label: str, first: int) -> tuple[int, int]:
        """Return the range of statements from this label to the end of its line of output."""
        opening = re.compile(rf'(?:"|\\n){re.escape(label)}(?:\s|")')
        texts = [self._source.text[slice(*each.span)] for each in statements]
        start = next((i for i in range(first, len(texts)) if opening.search(texts[i])), None)
        if start is None:
            return first, len(statements)
        has_ended = False
        for index in range(start, len(statements)):
            if has_ended and re.search(r'<<\s*"(?!exception)[A-Za-z]', texts[index]):
                return start, index
            has_ended = has_ended or bool(re.search(r"\\n|\bendl\b", texts[index]))
        return start, len(statements)

    def _calls(self, sliced: list[_Statement], own: list[_Statement]) -> list[_Statement]:
        """Choose from the slice or, as when a test writes only `ok`, from the line's statements."""
        for candidates in (sliced, own):
            if found := [each for each in candidates if self._calls_subject(each.span)]:
                return found[-_MOST_CALLS:]
        for is_wanted in (self._helpers_with_subject, self._calls_aten, self._calls_anything):
            for candidates in (sliced, own):
                if found := list(filter(is_wanted, candidates)):
                    return found[-1:]
        return []

    def _calls_subject(self, span: Span) -> bool:
        return bool(self._subject and self._subject.search(self._source.code, *span))

    def _helpers_with_subject(self, statement: _Statement) -> list[Span]:
        """Return the helper functions that a statement calls and that call the one under test."""
        called = (each for each in self._helpers if each.name in statement.reads)
        return [each.span for each in called if self._calls_subject(each.span)]

    def _methods(self, statement: _Statement) -> list[str]:
        names = _METHOD.findall(self._code(statement))
        return [name for name in names if name not in _OTHER_CLASSES_METHODS]

    def _calls_aten(self, statement: _Statement) -> bool:
        names = _FUNCTION.findall(self._code(statement)) + self._methods(statement)
        return any(not _READS_A_RESULT.fullmatch(name) for name in names)

    def _calls_anything(self, statement: _Statement) -> bool:
        called = (each.name for each in self._helpers if each.name in statement.reads)
        is_helper = any(not name.startswith("write") for name in called)
        names_aten = re.search(r"\b(?:at|torch|c10)::", self._code(statement))
        return bool(is_helper or names_aten or self._methods(statement))

    def _set_up(self, block: CppTest) -> list[_Statement]:
        """Return the statements of the fixture's SetUp, which run before the test's own."""
        code, suite = self._source.code, block.name.partition(".")[0]
        fixture = re.search(rf"\b(?:class|struct)\s+{suite}\b[^;{{]*\{{", code)
        if fixture is None:
            return []
        end = end_of_block(code, fixture.end() - 1) or len(code)
        method = re.compile(r"\bvoid\s+SetUp\s*\([^;{]*\{").search(code, fixture.end(), end)
        if method is None:
            return []
        return self._statements((method.start(), end_of_block(code, method.end() - 1) or end))

    def _statements(self, span: Span) -> list[_Statement]:
        """Return the statements of the function that has this span, in the order written."""
        if span not in self._parsed:
            opening = self._source.code.index("{", span[0])
            code = self._source.code[opening : span[1]]
            root = parse(code)
            self._parsed[span] = [
                each for node in root.named_children for each in self._flattened(node, opening)
            ]
        return self._parsed[span]

    def _flattened(self, node: Node, offset: int) -> Iterator[_Statement]:
        """Yield a node's statements. A loop or a branch is one, unless it writes output."""
        statement = self._statement(node, (offset + node.start_byte, offset + node.end_byte))
        body = node.child_by_field_name("body") or node.child_by_field_name("consequence")
        if node.type in _CONTAINERS:
            for child in node.named_children:
                yield from self._flattened(child, offset)
        elif node.type in _LOOPS_AND_BRANCHES and body and statement.is_output:
            yield self._statement(node, (offset + node.start_byte, offset + body.start_byte))
            for child in node.named_children:
                if child.start_byte >= body.start_byte:
                    yield from self._flattened(child, offset)
        elif node.type.endswith(("statement", "declaration", "loop")):
            yield statement

    def _statement(self, node: Node, span: Span) -> _Statement:
        code = self._source.code[slice(*span)]
        names = frozenset(_VARIABLE.findall(code))
        is_output = not names.isdisjoint(self._streams) or bool(re.search(r'<<\s*"', code))
        defines, changes = frozenset(_declared(node)), frozenset[str]()
        if assigned := re.match(r"(\w+)\s*=(?!=)", code):
            defines = frozenset([assigned[1]])
        if defines and node.type not in _LOOPS_AND_BRANCHES:
            names = frozenset(_VARIABLE.findall(code.partition("=")[2])) or names - defines
            # What is stored through a pointer to a tensor's data is stored in the tensor.
            if _is_pointer(code):
                changes = frozenset(_VIEW_OF_DATA.findall(code))
        elif not is_output and not re.match(r"(?:EXPECT|ASSERT)_", code):
            changes = names - defines
        return _Statement(span, names - self._streams, defines, changes, is_output)

    def _code(self, statement: _Statement) -> str:
        return self._source.code[slice(*statement.span)]

    def _text(self, span: Span) -> str:
        """Return a piece of the source on one line, and without its comments."""
        text = without_comments(self._source.text[slice(*span)])
        text = re.sub(r"\(\s*\n\s*", "(", text.encode(errors="replace").decode())
        text = printable(" ".join(text.split()))
        return text if len(text) <= _LONGEST_STATEMENT else f"{text[:_LONGEST_STATEMENT]}..."

    def _place(self, offset: int) -> str:
        return self._source.place(line_at(self._source.text, offset))


def _is_pointer(declaration: str) -> bool:
    head, _, value = declaration.partition("=")
    return "*" in head or (head.startswith("auto") and not re.search(r"\b(?:at|torch)::", value))


def _declared(node: Node) -> Iterator[str]:
    """Yield the names that a declaration, or the head of a loop, brings in."""
    if initializer := node.child_by_field_name("initializer"):
        yield from _declared(initializer)
    for declarator in node.children_by_field_name("declarator"):
        head = re.split(r"[=({]|(?<=\w)\[", text_of(declarator))[0]
        yield from _VARIABLE.findall(head)


def _backward_slice(
    statements: Sequence[_Statement], goals: Sequence[_Statement]
) -> list[_Statement]:
    """Return the goals and the statements that they depend on, in the order written."""
    # A pointer to a tensor's data stands for the tensor in all statements after its declaration.
    aliases = {name: each.changes for each in statements for name in each.defines if each.changes}
    variables = {name for each in statements for name in each.defines}
    wanted: set[str] = set()
    found = []
    for statement in reversed(statements):
        changes = statement.changes.union(*(aliases.get(name, ()) for name in statement.changes))
        if statement in goals or wanted & (statement.defines | (changes & variables)):
            found.append(statement)
            wanted = (wanted - statement.defines) | statement.reads
    return found[::-1]
