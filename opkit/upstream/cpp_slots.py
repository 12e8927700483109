"""Slots in C++ files: a definition, a declaration and an include."""

import re
from dataclasses import dataclass, field

from opkit.base.errors import OpkitError
from opkit.source.cpp import code_of, find_definitions
from opkit.source.spans import Span, without_line
from opkit.upstream.slots import Mention, Slot


@dataclass(frozen=True)
class CppDefinition(Slot):
    """Its name is `name#2` if it is a second overload."""

    namespace: str = "phi"
    """The file's own, whose closing brace has upstream's comment."""
    inner: tuple[str, ...] = field(default=(), compare=False)
    """Further namespaces to open around it. An unnamed one is empty."""
    ahead_of: str = field(default="", compare=False)
    """A definition that needs it. Without one, a function goes in by its name."""
    has_comment: bool = field(default=True, compare=False)
    """Whether the comment above it is part of it."""

    def find(self, text: str) -> Span | None:
        name, _, number = self.name.partition("#")
        found = self._spans(text).get(name, [])[int(number or 1) - 1 :] if name in text else []
        return (with_comment(text, found[0]) if self.has_comment else found[0]) if found else None

    def inserted(self, text: str, content: str) -> str:
        for name in reversed(self.inner):
            content = f"namespace {name} {{\n{content}\n}}  // namespace {name}"
        at = self._place(text)
        at = with_comment(text, (at, at))[0]
        return f"{text[:at].rstrip()}\n\n{content}\n\n{text[at:]}"

    def removed(self, text: str, span: Span) -> str:
        head, tail = text[: span[0]], text[span[1] :].lstrip("\n")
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
        spans, name = self._spans(text), self.name.partition("#")[0]
        if self.ahead_of in spans:
            return _outside_inner_namespaces(text, spans[self.ahead_of][0][0], self.namespace)
        starts = sorted((span[0], each) for each in spans for span in spans[each])
        # Upstream's files are sorted for the most part. This place is out of order with the fewest.
        misplaced = least = sum(each <= name for _, each in starts)
        best = 0
        for index, (_, each) in enumerate(starts, start=1):
            misplaced += -1 if each <= name else 1
            if misplaced <= least:
                least, best = misplaced, index
        best = max([best, *(i + 1 for i, (_, each) in enumerate(starts) if each == name)])
        end = self._end(text)
        at = starts[best][0] if best < len(starts) else end
        return min(end, _outside_inner_namespaces(text, at, self.namespace))

    def _end(self, text: str) -> int:
        closing = rf"^\}}\s*// namespace (?:\w+::)*{self.namespace}\b(?!::)"
        if not (found := list(re.finditer(closing, text, re.MULTILINE))):
            raise OpkitError(
                f"{self.path} has no line `}}  // namespace {self.namespace}`, so there is no "
                f"telling where {self.name} belongs. Restore the file."
            )
        return found[-1].start()


@dataclass(frozen=True)
class CppDeclaration(CppDefinition):
    """Of a function that returns nothing, in a header."""

    def _spans(self, text: str) -> dict[str, list[Span]]:
        found: dict[str, list[Span]] = {}
        for match in re.finditer(r"^ *void\s+(\w+)\([^;]*\);", code_of(text), re.MULTILINE):
            found.setdefault(match[1], []).append(match.span())
        return found


@dataclass(frozen=True)
class Include(Mention):
    """Its name has the quotes or the angle brackets."""

    def find(self, text: str) -> Span | None:
        found = re.search(rf"^#include ({re.escape(self.name)})", text, re.MULTILINE)
        return found and found.span(1)

    def inserted(self, text: str, content: str) -> str:
        line = f"#include {content}\n"
        head = re.split(r"^(?:#if|namespace )", text, maxsplit=1, flags=re.MULTILINE)[0]
        included = list(re.finditer(r"^#include (\S+).*\n", head, re.MULTILINE))
        # A source file's own header stands first, and apart.
        own = included[:1] if not self.path.endswith(".h") else []
        if alike := [each for each in included[len(own) :] if each[1][0] == content[0]]:
            at = next((each.start() for each in alike if each[1] > content), alike[-1].end())
            return text[:at] + line + text[at:]
        above = own if content.startswith("<") else included
        at = above[-1].end() if above else included[0].start() if included else len(head)
        gap = "" if text.startswith("\n", at) else "\n"
        return text[:at] + (f"\n{line}{gap}" if above else f"{line}\n") + text[at:]

    def removed(self, text: str, span: Span) -> str:
        return without_line(text, span)


def with_comment(text: str, span: Span) -> Span:
    start = span[0]
    while start and text.startswith("//", above := text.rfind("\n", 0, start - 1) + 1):
        start = above
    return start, span[1]


def _outside_inner_namespaces(text: str, at: int, own: str) -> int:
    """`at`, or the start of the #if or the namespace within the file's own that it lies in."""
    opened: list[int] = []
    pattern = r"^(?:namespace ?([\w:]*) ?\{|#if|\} *// namespace|#endif)"
    for match in re.finditer(pattern, text[:at], re.MULTILINE):
        if match[0].startswith(("}", "#endif")):
            opened = opened[:-1]
        elif own in (match[1] or "").split("::"):
            opened = []
        else:
            opened.append(match.start())
    return opened[0] if opened else at
