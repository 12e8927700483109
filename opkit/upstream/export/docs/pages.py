"""The Chinese page of a new API, and its row in the overview, for upstream's docs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.source.spans import Span, without_line
from opkit.upstream.export.api.parameters import (
    ExportedParameter,
    bare_signature,
    further_parameters,
)
from opkit.upstream.export.docs.escaping import rst
from opkit.upstream.export.rendering import render
from opkit.upstream.export.subject import Subject
from opkit.upstream.slots import File, Piece, Slot
from opkit.upstream.tree import Tree

_ROW = re.compile(r'^ +" ?:ref:`([\w.]+) <.*\n?', re.MULTILINE)


@dataclass(frozen=True)
class OverviewRow(Slot):
    section: str = field(default="", compare=False)
    """The label of the table. In a page that lacks it, the first table serves."""

    def find(self, text: str) -> Span | None:
        rows = (row for row in _ROW.finditer(text) if row[1] == self.name)
        return next(((row.start(), row.start() + len(row[0].rstrip())) for row in rows), None)

    def inserted(self, text: str, content: str) -> str:
        first = _ROW.search(text, max(0, text.find(f".. _{self.section}:")))
        if first is None:
            raise OpkitError(
                Message(
                    "{path} has no table of APIs to add {api} to. Restore it.",
                    path=self.path,
                    api=self.name,
                )
            )
        at = first.start()
        while row := _ROW.match(text, at):
            at = row.end()
        return f"{text[:at].rstrip()}\n{content}\n{text[at:]}"

    def removed(self, text: str, span: Span) -> str:
        return without_line(text, span)


def page_pieces(
    subject: Subject, parameters: Sequence[ExportedParameter], tree: Tree
) -> Iterator[Piece]:
    spec, folder = subject.spec, f"docs/api/{subject.package.replace('.', '/')}"
    if not tree.has(overview := f"{folder}/Overview_cn.rst"):
        raise OpkitError(
            Message(
                "{root} is no checkout of PaddlePaddle/docs: it needs {overview}. Name the top "
                "folder of one.",
                root=tree.root,
                overview=overview,
            )
        )
    pages = {spec.name: rst(spec.api.summary_cn or spec.api.summary) or f"计算 ``{spec.name}``。"}
    if subject.has_in_place_twin:
        written = subject.written_input
        pages[f"{spec.name}_"] = (
            f"Inplace 版本的 {spec.name} API，对输入 {written} 采用 Inplace 策略。"  # noqa: RUF001
        )
    for name, summary in pages.items():
        dotted, is_in_place = f"{subject.package}.{name}", name != spec.name
        label = f"cn_api_{dotted.replace('.', '_')}"
        values = {"name": name, "dotted": dotted, "label": label, "summary": summary}
        values["signature"] = bare_signature(subject, name, parameters)
        further = further_parameters(subject)
        page = render("page_cn.rst", spec=spec, parameters=parameters, further=further, **values)
        yield Piece(File(f"{folder}/{name}_cn.rst"), page)
        section = f"tensor_{subject.module}_inplace" if is_in_place else f"tensor_{subject.module}"
        slot = OverviewRow(overview, dotted, section)
        cell = summary.rstrip("。").replace('"', '""')
        yield Piece(slot, f'    " :ref:`{dotted} <{label}>` ", "{cell}"')
