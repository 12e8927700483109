"""The form that edits op.yaml. It shows a `Draft`; deriving, judging and saving are opkit's."""

import os
from collections.abc import Callable
from dataclasses import replace

import ipywidgets as widgets
from markupsafe import Markup

from opkit import Op, OpkitError, authoring
from opkit.authoring.set_aside import EditedOp
from opkit.base.errors import explaining_os_errors
from opkit.base.files import given_path, read_text
from opkit.emit.sources import signatures_preview
from opkit.spec.bounds import MOST_BYTES
from opkit.spec.document import print_spec
from opkit.spec.domain_text import domain_from_text, domain_to_text
from opkit.spec.draft import Draft, default_name
from opkit.spec.dtypes import DTYPES
from opkit.spec.folder import SPEC, OpFolder
from opkit.spec.grammar import Arg, Output, join, parse_arg, parse_args, parse_name, parse_outputs
from opkit.spec.op_spec import OpSpec
from opkit.spec.problems import Problem, SpecError
from opkit_widgets.base_form import BaseForm
from opkit_widgets.language import LanguageMenu, Words
from opkit_widgets.parts import FieldError, checkbox, code, pane, section, text_field
from opkit_widgets.rows import (
    ArgRow,
    AttributeRow,
    InputRow,
    OutputRow,
    Row,
    Rows,
)

_RARE_DTYPES = ("uint16", "uint32", "uint64")


class OpForm(BaseForm):
    """A form on an op folder, which need not exist yet. Nothing is written until it is saved.

    `language` is "en" or "zh", and by default OPKIT_LANGUAGE or the locale's.
    """

    @explaining_os_errors()
    def __init__(self, path: str | os.PathLike[str], *, language: str | None = None) -> None:
        self._language = LanguageMenu(self, language)
        self._path = given_path("path", path).resolve()
        self._text: str | None = None
        """op.yaml as it was when the form last read it."""
        self._edited: EditedOp | None = None
        self._is_loading = True
        self._had_gpu_kernels = False
        self._name = text_field("", "name", 244)
        self._name_message, self._dtypes_message, self._other_message = (
            FieldError() for _ in range(3)
        )
        self._inputs = Rows(InputRow, "input", self._blank_input, self._refresh)
        self._attributes = Rows(AttributeRow, "attribute", self._blank_attribute, self._refresh)
        self._outputs = Rows(OutputRow, "output", self._blank_output, self._refresh)
        self._dtypes = {name: checkbox(False, name) for name in DTYPES}
        self._backward = checkbox(True, "has a gradient", "Derives the backward entry")
        self._double = checkbox(False, "has a second-order gradient")
        self._invoke = text_field("", "a kernel, or a call such as flip(out_grad, axis)", 330)
        self._gradient_message = FieldError()
        self._gpu = checkbox(False, "has GPU kernels", "Adds skeletons under kernels/gpu/")
        self._summary = text_field("", "what it does, in a line", 492, "For the docstring")
        self._out = checkbox(False, "takes out=", "As PyTorch's functions do")
        self._yaml, self._cpp = widgets.HTML(), widgets.HTML()
        self._status = Words(layout={"margin": "2px 2px 2px 8px", "flex": "none"})
        self._saved_files = widgets.HTML()
        self._save = widgets.Button(description="Save", icon="save", button_style="primary")
        self._save.on_click(lambda _: self._guarded(self.save))
        reload = widgets.Button(description="Reload", icon="refresh", tooltip=f"Read {SPEC} again")
        reload.on_click(lambda _: self._guarded(self.reload))
        for field in (
            self._name,
            self._backward,
            self._double,
            self._invoke,
            self._gpu,
            self._summary,
            self._out,
            *self._dtypes.values(),
        ):
            field.observe(lambda _: self._refresh(), "value")
        wrapping = {"flex_flow": "row wrap"}
        super().__init__(
            [
                section(
                    "Op", widgets.HBox([self._name, self._gpu, self._language]), self._name_message
                ),
                section("Inputs", self._inputs.view),
                section("Attributes", self._attributes.view),
                section("Outputs", self._outputs.view),
                section(
                    "Gradient",
                    widgets.HBox([self._backward, self._invoke, self._double], layout=wrapping),
                    self._gradient_message,
                ),
                section(
                    "Dtypes",
                    widgets.HBox(list(self._dtypes.values()), layout=wrapping),
                    self._dtypes_message,
                ),
                section("Python", widgets.HBox([self._summary, self._out], layout=wrapping)),
                section(
                    "",
                    widgets.HBox([self._save, reload, self._status, self._saved_files]),
                    self._other_message,
                ),
                widgets.HBox(
                    [pane(SPEC, self._yaml), pane("C++ signatures", self._cpp)], layout=wrapping
                ),
            ]
        )
        self.reload()

    def __repr__(self) -> str:
        """What a notebook shows where there is no live kernel."""
        return f"OpForm({str(self._path)!r})\n{self._text or 'Not saved yet.'}"

    @property
    def _base(self) -> OpSpec | None:
        return self._edited.spec if self._edited else None

    @explaining_os_errors()
    def save(self) -> Op:
        """Write op.yaml, and bring the sources into line with it, as `Op.edit` does."""
        file = self._path / SPEC
        if (read_text(file, MOST_BYTES) if file.is_file() else self._text) != self._text:
            raise OpkitError(f"{SPEC} has changed since the form read it. Press Reload first.")
        # Untouched, the box leaves alone any GPU kernels that a cell has written since.
        gpu = None if self._gpu.value == self._had_gpu_kernels else self._gpu.value
        changed = authoring.save_spec(self._path, self._spec(), gpu=gpu)
        self.reload()
        self._status.text = "Saved" if changed else "Nothing changed."
        self._saved_files.value = Markup(", ").join(
            name if (self._path / name).exists() else Markup("<del>{}</del>").format(name)
            for name in changed
        )
        self._language.translate()
        return Op(self._path)

    @explaining_os_errors()
    def reload(self) -> None:
        """Show op.yaml as it is now, dropping what has not been saved."""
        file = self._path / SPEC
        text = read_text(file, MOST_BYTES) if file.is_file() else None
        self._edited = None if text is None else EditedOp.open(self._path)
        self._text = text
        blank = Draft(name=default_name(self._path.name), args="(Tensor x)")
        self._is_loading = True
        folder = self._base and OpFolder(self._path, self._base)
        self._gpu.value = self._had_gpu_kernels = bool(folder and folder.has_gpu_kernels)
        self._gpu.disabled = self._base is not None and not self._base.kind.is_compiled
        self._show(self._edited.draft if self._edited else blank)
        self._update_summary()

    def _guarded(self, action: Callable[[], object]) -> None:
        # An error in a widget's callback would go to the log, where nobody looks.
        try:
            action()
        except OpkitError as error:
            self._other_message.show(str(error))

    def _show(self, draft: Draft) -> None:
        self._is_loading, self._draft = True, draft
        args, needs = parse_args(draft.args), draft.backward_needs
        texts = {arg.name: domain_to_text(draft.cases.get(arg.name, {})) for arg in args}
        self._name.value, self._backward.value = draft.name, draft.backward
        self._inputs.replace_all(
            [
                InputRow(
                    arg,
                    texts[arg.name],
                    optional=arg.name in draft.optional,
                    grad=draft.cases.get(arg.name, {}).get("grad", True),
                    needed=needs is None or arg.name in needs,
                )
                for arg in args
                if arg.is_tensor
            ]
        )
        self._attributes.replace_all(
            [AttributeRow(a, texts[a.name]) for a in args if not a.is_tensor]
        )
        self._outputs.replace_all([OutputRow(out, draft) for out in parse_outputs(draft.output)])
        for row in self._arg_rows:
            row.aliases.value = join(draft.aliases.get(row.label, ()))
        self._summary.value, self._out.value = draft.summary, draft.out
        self._double.value, self._invoke.value = draft.double_backward, draft.backward_invoke
        for name, box in self._dtypes.items():
            box.value = name in draft.dtypes
            box.layout.display = "none" if name in _RARE_DTYPES and not box.value else None
        self._is_loading = False
        self._refresh()

    def _unused(self, *names: str) -> str:
        taken = {row.label for row in self._rows}
        numbered = (f"{names[0]}{number}" for number in range(2, len(taken) + 3))
        return next(name for name in (*names, *numbered) if name not in taken)

    def _blank_input(self) -> InputRow:
        return InputRow(
            Arg("Tensor", self._unused("x", "y", "z")), {}, optional=False, grad=True, needed=True
        )

    def _blank_attribute(self) -> AttributeRow:
        return AttributeRow(Arg("float", self._unused("alpha", "beta"), "1.0"), {})

    def _blank_output(self) -> OutputRow:
        return OutputRow(Output(given_name=self._unused("out")), Draft(name="", args=""))

    @property
    def _arg_rows(self) -> list[ArgRow]:
        inputs: list[ArgRow] = [*self._inputs.rows]
        attributes: list[ArgRow] = [*self._attributes.rows]
        # A built-in's arguments are those of its Python signature, where tensors need not lead.
        # The tensors fill the places that tensors had, in the order of their rows.
        leading = []
        if self._base and not self._base.kind.runs_its_entries:
            for arg in self._base.forward.args:
                if group := inputs if arg.is_tensor else attributes:
                    leading.append(group.pop(0))
        return [*leading, *inputs, *attributes]

    @property
    def _rows(self) -> list[Row]:
        return [*self._arg_rows, *self._outputs.rows]

    def _spec(self) -> OpSpec:
        """Raises `SpecError`. A problem with one row has the key ("row", its index)."""
        cases, problems = {}, []
        for index, row in enumerate(self._rows):
            try:
                parse_name(row.label)
                if isinstance(row, ArgRow):
                    parse_arg(row.declaration)
                    texts = {key: field.value for key, field in row.domain.items()}
                    domain = domain_from_text(texts, self._draft.cases.get(row.label, {}))
                    if isinstance(row, InputRow):
                        domain["grad"] = row.grad.value
                    cases[row.label] = {k: v for k, v in domain.items() if (k, v) != ("grad", True)}
            except ValueError as error:
                problems.append(Problem(("row", index), str(error)))
        if problems:
            raise SpecError(problems)
        inputs, outputs = self._inputs.rows, self._outputs.rows
        ticked = [name for name, box in self._dtypes.items() if box.value]
        read: list[InputRow | OutputRow] = [*inputs, *outputs]
        draft = Draft(
            name=self._name.value.strip(),
            args=f"({', '.join(row.declaration for row in self._arg_rows)})",
            output=", ".join(row.declaration for row in outputs),
            # The first dtype is the quick check's, so the order is kept.
            dtypes=tuple(dict.fromkeys([n for n in self._draft.dtypes if n in ticked] + ticked)),
            optional=tuple(row.label for row in read if row.optional.value),
            backward=self._backward.value,
            backward_needs=tuple(row.label for row in read if row.needed.value),
            no_gradient=tuple(row.label for row in outputs if not row.grad.value),
            intermediate=tuple(row.label for row in outputs if row.intermediate.value),
            inplace=join(alias for row in outputs for alias in row.alias(row.inplace)),
            view=join(alias for row in outputs for alias in row.alias(row.view)),
            invoke=self._draft.invoke,
            backward_invoke=self._invoke.value.strip(),
            double_backward=self._double.value,
            cases={name: domain for name, domain in cases.items() if domain},
            builtin=self._draft.builtin,
            same_as=self._draft.same_as,
            summary=self._summary.value.strip(),
            aliases={
                row.label: tuple(row.aliases.value.replace(",", " ").split())
                for row in self._arg_rows
            },
            out=self._out.value,
        )
        return self._edited.spec_of(draft) if self._edited else draft.to_spec()

    def _refresh(self) -> None:
        if self._is_loading:
            return
        groups = (self._inputs, self._attributes, self._outputs)
        messages = [
            self._name_message,
            self._dtypes_message,
            self._gradient_message,
            self._other_message,
        ]
        messages += [group.message for group in groups] + [row.message for row in self._rows]
        texts = dict.fromkeys(messages, "")
        self._saved_files.value = ""
        try:
            spec = self._spec()
        except SpecError as error:
            for problem in error.problems:
                message, text = self._place(problem)
                texts[message] = text
            self._status.text = "Mend the marked fields to save."
        else:
            self._yaml.value = code(print_spec(spec, self._text))
            self._cpp.value = code(signatures_preview(spec))
            for each in self._inputs.rows:
                each.show_rank(spec.domain(each.label).shape)
            is_saved = self._base is not None and spec.to_dict() == self._base.to_dict()
            is_saved = is_saved and self._gpu.value == self._had_gpu_kernels
            self._status.text = "" if is_saved else "Not saved yet."
        for message, text in texts.items():
            message.show(text)
        self._save.disabled = any(texts.values())
        needed = [r.needed for r in self._inputs.rows] + [r.needed for r in self._outputs.rows]
        for field in (*needed, self._invoke, self._double):
            field.disabled = not self._backward.value
        for row in self._outputs.rows:
            row.size.disabled = row.type.value != "Tensor[]"
        self._language.translate()

    def _place(self, problem: Problem) -> tuple[FieldError, str]:
        """The field to show a problem beside, and the words for it there."""
        named = {row.label: row.message for row in self._rows}
        match problem.key:
            case ("row", int(index)):
                return self._rows[index].message, problem.short_text
            case ("forward", "op"):
                return self._name_message, problem.short_text
            case ("dtypes", *_):
                return self._dtypes_message, f"The list of dtypes {problem.message}"
            case ("api", "aliases", str(name), *_) if name in named:
                return named[name], problem.short_text
            case ("cases", str(name), *rest) if name in named:
                return named[name], replace(problem, key=tuple(rest)).full_text
            case ("forward", "args" | "output" as key):
                group = self._outputs if key == "output" else self._inputs
                return named.get(problem.about or "", group.message), problem.short_text
            case ("forward", "inplace" | "view"):
                return self._outputs.message, problem.short_text
            case ("backward", 0, "invoke"):
                return self._gradient_message, problem.short_text
            case ("forward", "kernel") if not self._inputs.rows:
                return self._attributes.message, problem.short_text
        return self._other_message, problem.full_text
