"""Slots in C++ files: a definition, a declaration, an include and a macro's line."""

import re
from dataclasses import dataclass, field

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.source.cpp import code_of, find_definitions, find_functions, with_comment
from opkit.source.includes import find_includes
from opkit.source.spans import Span, without_line
from opkit.upstream.slots import Mention, Slot


@dataclass(frozen=True)
class CppDefinition(Slot):
    """A definition at namespace level. The name of a second overload is `name#2`."""

    namespace: str = "phi"
    """The file's own namespace, whose closing brace has upstream's comment."""
    inner: tuple[str, ...] = field(default=(), compare=False)
    """Further namespaces to open around it. An unnamed one is empty."""
    ahead_of: str = field(default="", compare=False)
    """A definition that uses this one. If there is none, this one is placed by its name."""
    has_comment: bool = field(default=True, compare=False)
    """Whether the comment above it is part of it."""

    def find(self, text: str) -> Span | None:
        name, _, number = self.name.partition("#")
        if name not in text:
            return None
        overloads = self._spans(text).get(name, [])
        index = int(number) - 1 if number else 0
        if index >= len(overloads):
            return None
        return with_comment(text, overloads[index]) if self.has_comment else overloads[index]

    def inserted(self, text: str, content: str) -> str:
        for name in reversed(self.inner):
            content = f"namespace {name} {{\n{content}\n}}  // namespace {name}"
        at = self._place(text)
        at = with_comment(text, (at, at))[0]
        return f"{text[:at].rstrip()}\n\n{content}\n\n{text[at:]}"

    def removed(self, text: str, span: Span) -> str:
        head, tail = text[: span[0]], text[span[1] :].lstrip("\n")
        # A namespace that was opened for it alone goes with it.
        for _ in self.inner:
            opening = re.search(r"namespace [\w: ]*\{\s*\Z", head[-200:])
            if opening and (closing := re.match(r"\}  // namespace.*\n*", tail)):
                head, tail = head.removesuffix(opening[0]), tail[closing.end() :]
        return head + tail

    def _spans(self, text: str) -> dict[str, list[Span]]:
        found: dict[str, list[Span]] = {}
        for each in find_definitions(text):
            found.setdefault(each.name, []).append(each.span)
        return found

    def _place(self, text: str) -> int:
        """Return the offset at which the definition is to go in."""
        spans, name = self._spans(text), self.name.partition("#")[0]
        if self.ahead_of in spans:
            return _outside_inner_namespaces(text, spans[self.ahead_of][0][0], self.namespace)
        starts = sorted((span[0], each) for each in spans for span in spans[each])
        best = _sorted_position(name, [each for _, each in starts])
        end = self._end(text)
        at = starts[best][0] if best < len(starts) else end
        return min(end, _outside_inner_namespaces(text, at, self.namespace))

    def _end(self, text: str) -> int:
        """Return the offset of the brace that closes the file's own namespace."""
        closing = rf"^\}}\s*// namespace (?:\w+::)*{self.namespace}\b(?!::)"
        if not (found := list(re.finditer(closing, text, re.MULTILINE))):
            raise OpkitError(
                Message(
                    "{path} has no line `}}  // namespace {namespace}`, so there is no telling "
                    "where {name} belongs. Restore the file.",
                    path=self.path,
                    namespace=self.namespace,
                    name=self.name,
                )
            )
        return found[-1].start()


@dataclass(frozen=True)
class CppDeclaration(CppDefinition):
    """The declaration, in a header, of a function that returns nothing."""

    def _spans(self, text: str) -> dict[str, list[Span]]:
        found: dict[str, list[Span]] = {}
        code = code_of(text)
        for function in find_functions(text):
            if not function.returns_void or function.body_span:
                continue
            opening, closing = function.parameters_span
            # It begins with the line of its `void`, so that it takes in any PADDLE_API.
            start = code.rfind("\n", 0, code.rindex("void", 0, opening)) + 1
            if code.startswith(";", closing):
                found.setdefault(function.name, []).append((start, closing + 1))
        return found


@dataclass(frozen=True)
class Include(Mention):
    """An #include line. Its name has the quotes or the angle brackets."""

    def find(self, text: str) -> Span | None:
        return next((each.span for each in find_includes(text) if each.written == self.name), None)

    def inserted(self, text: str, content: str) -> str:
        """Sort it in among the includes of its kind, in quotes or in angle brackets."""
        line, is_quoted = f"#include {content}\n", content.startswith('"')
        head = re.split(r"^(?:#if|namespace )", text, maxsplit=1, flags=re.MULTILINE)[0]
        included = find_includes(head)
        # A source file's own header stands first, and apart.
        own = [] if self.path.endswith(".h") else included[:1]
        if alike := [each for each in included[len(own) :] if each.is_quoted == is_quoted]:
            later = [each for each in alike if each.written > content]
            at = later[0].line_span[0] if later else alike[-1].line_span[1]
            return text[:at] + line + text[at:]

        # It is the first of its kind, and gets a paragraph. Angle brackets come before quotes.
        if above := included if is_quoted else own:
            at = above[-1].line_span[1]
            gap = "" if text.startswith("\n", at) else "\n"
            return f"{text[:at]}\n{line}{gap}{text[at:]}"
        at = included[0].line_span[0] if included else len(head)
        return f"{text[:at]}{line}\n{text[at:]}"

    def removed(self, text: str, span: Span) -> str:
        return without_line(text, span)


@dataclass(frozen=True)
class MacroLine(Mention):
    """A line that calls a macro with one name, in a list of such lines."""

    macro: str

    def find(self, text: str) -> Span | None:
        line = re.search(rf"^{self.macro}\(({self.name})\)", text, re.MULTILINE)
        return line.span(1) if line else None

    def inserted(self, text: str, content: str) -> str:
        others = list(re.finditer(rf"^{self.macro}\((\w+)\).*\n", text, re.MULTILINE))
        position = _sorted_position(content, [each[1] for each in others])
        at = others[position].start() if position < len(others) else others[-1].end()
        return f"{text[:at]}{self.macro}({content})\n{text[at:]}"

    def removed(self, text: str, span: Span) -> str:
        return without_line(text, span)


def _sorted_position(name: str, others: list[str]) -> int:
    """Return the index at which a name goes into a list that is sorted only for the most part.

    That is the last of the places where it is out of order with the fewest others, and in any case
    after its own overloads.
    """
    misplaced = least = sum(each <= name for each in others)
    best = 0
    for index, each in enumerate(others, start=1):
        misplaced += -1 if each <= name else 1
        if misplaced <= least:
            least, best = misplaced, index
    after_overloads = [index for index, each in enumerate(others, start=1) if each == name]
    return max([best, *after_overloads])


def _outside_inner_namespaces(text: str, at: int, own: str) -> int:
    """Return `at` or, if it lies in an #if or an inner namespace, where the outermost begins."""
    opened: list[int] = []
    pattern = r"^(?:namespace ?([\w:]*) ?\{|#if|\} *// namespace|#endif)"
    for match in re.finditer(pattern, text[:at], re.MULTILINE):
        if match[0].startswith(("}", "#endif")):
            opened = opened[:-1]
        elif own == match[1] or own in (match[1] or "").split("::"):
            opened = []
        else:
            opened.append(match.start())
    return opened[0] if opened else at
