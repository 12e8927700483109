"""The form that edits op.yaml. It shows a `Draft`; deriving, judging and saving are opkit's."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup

from opkit import Op, OpkitError, authoring
from opkit.authoring.set_aside import EditedOp
from opkit.base.errors import explaining_os_errors
from opkit.base.files import given_path, read_text
from opkit.base.messages import Message, message_of, template, translate
from opkit.emit.rewrite_references import update_references
from opkit.emit.sources import signatures_preview
from opkit.infer.torch_functions import DraftWithReference, draft_from_torch
from opkit.spec.bounds import MOST_BYTES
from opkit.spec.document import print_spec
from opkit.spec.domain_text import domain_from_text, domain_to_text
from opkit.spec.draft import Draft, default_name
from opkit.spec.dtypes import DTYPES
from opkit.spec.folder import OpFolder
from opkit.spec.grammar import Arg, Output, join, parse_arg, parse_args, parse_name, parse_outputs
from opkit.spec.op_spec import OpSpec
from opkit.spec.problems import Problem, SpecError
from opkit.spec.sources import SPEC
from opkit_widgets.base_form import BaseForm
from opkit_widgets.language import LanguageMenu, TranslatedLabel
from opkit_widgets.parts import FieldError, checkbox, code, pane, section, text_field
from opkit_widgets.rows import (
    ArgRow,
    AttributeRow,
    FormRow,
    InputRow,
    OutputRow,
    RowTable,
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
        self._name = text_field("", template("name"), 244)
        self._name_message, self._dtypes_message, self._other_message = (
            FieldError() for _ in range(3)
        )
        self._torch_function = text_field("", template("such as torch.special.erfcx"), 244)
        self._filled: DraftWithReference | None = None
        """What the torch function has filled in, until it is saved."""
        self._torch_message = FieldError()
        fill = widgets.Button(
            description=template("Fill in"),
            icon="magic",
            tooltip=template("Replaces the rows below"),
        )
        fill.on_click(lambda _: self._fill_from_field())
        self._torch_function.continuous_update = False
        self._torch_function.observe(lambda _: self._fill_from_field(), "value")
        self._from_torch = section(
            template("From torch"), widgets.HBox([self._torch_function, fill]), self._torch_message
        )
        self._inputs = RowTable(InputRow, template("Add input"), self._blank_input, self._refresh)
        self._attributes = RowTable(
            AttributeRow, template("Add attribute"), self._blank_attribute, self._refresh
        )
        self._outputs = RowTable(
            OutputRow, template("Add output"), self._blank_output, self._refresh
        )
        self._dtypes = {name: checkbox(False, name) for name in DTYPES}
        self._backward = checkbox(
            True, template("has a gradient"), template("Derives the backward entry")
        )
        self._double = checkbox(False, template("has a second-order gradient"))
        self._invoke = text_field(
            "", template("a kernel, or a call such as flip(out_grad, axis)"), 330
        )
        self._gradient_message = FieldError()
        self._gpu = checkbox(
            False, template("has GPU kernels"), template("Adds skeletons under kernels/gpu/")
        )
        self._custom = checkbox(
            False, template("is a custom op"), template("For PD_BUILD_OP, with no build of Paddle")
        )
        self._summary = text_field(
            "", template("what it does, in a line"), 492, template("For the docstring")
        )
        self._out = checkbox(False, template("takes out="), template("As PyTorch's functions do"))
        self._yaml, self._cpp = widgets.HTML(), widgets.HTML()
        self._status = TranslatedLabel(layout={"margin": "2px 2px 2px 8px", "flex": "none"})
        self._saved_files = widgets.HTML()
        self._save = widgets.Button(
            description=template("Save"), icon="save", button_style="primary"
        )
        self._save.on_click(lambda _: self._guarded(self.save))
        reload = widgets.Button(
            description=template("Reload"), icon="refresh", tooltip=template("Read op.yaml again")
        )
        reload.on_click(lambda _: self._guarded(self.reload))
        for field in (
            self._name,
            self._backward,
            self._double,
            self._invoke,
            self._gpu,
            self._custom,
            self._summary,
            self._out,
            *self._dtypes.values(),
        ):
            field.observe(lambda _: self._refresh(), "value")
        wrapping = {"flex_flow": "row wrap"}
        super().__init__(
            [
                section(
                    template("Op"),
                    widgets.HBox([self._name, self._gpu, self._custom, self._language]),
                    self._name_message,
                ),
                self._from_torch,
                section(template("Inputs"), self._inputs.view),
                section(template("Attributes"), self._attributes.view),
                section(template("Outputs"), self._outputs.view),
                section(
                    template("Gradient"),
                    widgets.HBox([self._backward, self._invoke, self._double], layout=wrapping),
                    self._gradient_message,
                ),
                section(
                    template("Dtypes"),
                    widgets.HBox(list(self._dtypes.values()), layout=wrapping),
                    self._dtypes_message,
                ),
                section(
                    template("Python"), widgets.HBox([self._summary, self._out], layout=wrapping)
                ),
                section(
                    "",
                    widgets.HBox([self._save, reload, self._status, self._saved_files]),
                    self._other_message,
                ),
                widgets.HBox(
                    [pane(SPEC, self._yaml), pane(template("C++ signatures"), self._cpp)],
                    layout=wrapping,
                ),
            ]
        )
        self.reload()

    def __repr__(self) -> str:
        """Return what a notebook shows where there is no live kernel."""
        text = self._text or translate(Message("Not saved yet."))
        return f"OpForm({str(self._path)!r})\n{text}"

    @property
    def _base(self) -> OpSpec | None:
        return self._edited.spec if self._edited else None

    @explaining_os_errors()
    def save(self) -> Op:
        """Write op.yaml, and bring the sources into line with it, as `Op.edit` does."""
        file = self._path / SPEC
        if (read_text(file, MOST_BYTES) if file.is_file() else self._text) != self._text:
            raise OpkitError(
                Message("{file} has changed since the form read it. Press Reload first.", file=SPEC)
            )
        # Untouched, the box leaves alone any GPU kernels that a cell has written since.
        gpu = None if self._gpu.value == self._had_gpu_kernels else self._gpu.value
        spec, reference = self._spec(), None
        if filled := self._filled:
            reference = update_references(filled.reference, filled.draft.to_spec(), spec)
        changed = authoring.save_spec(self._path, spec, gpu=gpu, reference=reference)
        self.reload()
        self._status.text = template("Saved") if changed else template("Nothing changed.")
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
        self._text, self._filled = text, None
        self._from_torch.layout.display = "none" if self._edited else None
        blank = Draft(name=default_name(self._path.name), args="(Tensor x)")
        self._is_loading = True
        base = self._base
        self._had_gpu_kernels = base is not None and OpFolder(self._path, base).has_gpu_kernels
        self._gpu.value = self._had_gpu_kernels
        self._gpu.disabled = base is not None and not base.compiled_entries
        self._custom.value = base is not None and base.is_custom
        self._custom.disabled = base is not None
        self._show(self._edited.draft if self._edited else blank)
        self._update_summary()

    def _fill_from_field(self) -> None:
        """Take the arguments, the valid inputs and the reference from the torch function named."""
        self._torch_message.show("")
        if not self._torch_function.value.strip():
            return
        self._status.text = template("Asking torch.")
        self._language.translate()
        try:
            self._filled = draft_from_torch(self._torch_function.value, "op")
        except OpkitError as error:
            self._torch_message.show(message_of(error))
            self._refresh()
        else:
            name, summary = self._name.value, self._summary.value
            self._show(replace(self._filled.draft, name=name, summary=summary))

    def _guarded(self, action: Callable[[], object]) -> None:
        # An error in a widget's callback would go to the log, where nobody looks.
        try:
            action()
        except OpkitError as error:
            self._other_message.show(message_of(error))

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
                    grad=draft.cases.get(arg.name, {}).get("grad", True)
                    and arg.name not in draft.no_gradient,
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

    def _unused_name(self, *names: str) -> str:
        """Return the first of these names that no row has, or else a numbered one."""
        taken = {row.label for row in self._rows}
        numbered = (f"{names[0]}{number}" for number in range(2, len(taken) + 3))
        return next(name for name in (*names, *numbered) if name not in taken)

    def _blank_input(self) -> InputRow:
        return InputRow(
            Arg("Tensor", self._unused_name("x", "y", "z")),
            {},
            optional=False,
            grad=True,
            needed=True,
        )

    def _blank_attribute(self) -> AttributeRow:
        return AttributeRow(Arg("float", self._unused_name("alpha", "beta"), "1.0"), {})

    def _blank_output(self) -> OutputRow:
        return OutputRow(Output(given_name=self._unused_name("out")), Draft(name="", args=""))

    @property
    def _arg_rows(self) -> list[ArgRow]:
        inputs: list[ArgRow] = [*self._inputs.rows]
        attributes: list[ArgRow] = [*self._attributes.rows]
        # A built-in's arguments are those of its Python signature, where tensors need not lead.
        # The tensors fill the places that tensors had, in the order of their rows.
        leading = []
        if self._base and not self._base.defined_entries:
            for arg in self._base.forward.args:
                group = inputs if arg.is_tensor else attributes
                if group:
                    leading.append(group.pop(0))
        return [*leading, *inputs, *attributes]

    @property
    def _rows(self) -> list[FormRow]:
        return [*self._arg_rows, *self._outputs.rows]

    def _read_cases(self) -> dict[str, dict[str, Any]]:
        """Check each row by itself, and return the key `cases` that the rows spell.

        Raises `SpecError`. A row may have no usable name, so its problem's key is ("row", index).
        """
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
                    if domain.get("grad"):
                        del domain["grad"]  # That is the default.
                    cases[row.label] = domain
            except ValueError as error:
                problems.append(Problem.of_error(error).under("row", index))
        if problems:
            raise SpecError(problems)
        return cases

    def _spec(self) -> OpSpec:
        """Return the spec that the fields spell. Raises `SpecError`."""
        cases = self._read_cases()
        inputs, outputs = self._inputs.rows, self._outputs.rows
        ticked = [name for name, box in self._dtypes.items() if box.value]
        read: list[InputRow | OutputRow] = [*inputs, *outputs]
        differentiable = read if self._custom.value else outputs
        draft = Draft(
            name=self._name.value.strip(),
            args=f"({', '.join(row.declaration for row in self._arg_rows)})",
            output=", ".join(row.declaration for row in outputs),
            # The first dtype is the quick check's, so the order is kept.
            dtypes=tuple(dict.fromkeys([n for n in self._draft.dtypes if n in ticked] + ticked)),
            optional=tuple(row.label for row in read if row.optional.value),
            backward=self._backward.value,
            backward_needs=tuple(row.label for row in read if row.needed.value),
            no_gradient=tuple(row.label for row in differentiable if not row.grad.value),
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
            custom=self._custom.value,
        )
        return self._edited.spec_of(draft) if self._edited else draft.to_spec()

    def _refresh(self) -> None:
        """Show what follows from the fields as they are now: the preview, or else the problems."""
        if self._is_loading:
            return
        self._saved_files.value = ""
        try:
            spec = self._spec()
        except SpecError as error:
            self._show_problems(error.problems)
            self._status.text = template("Mend the marked fields to save.")
        else:
            self._show_problems(())
            self._show_preview(spec)
        needed = [r.needed for r in self._inputs.rows] + [r.needed for r in self._outputs.rows]
        for field in (*needed, self._invoke, self._double):
            field.disabled = not self._backward.value
        for row in self._outputs.rows:
            row.size.disabled = row.type.value != "Tensor[]"
        self._language.translate()

    def _show_preview(self, spec: OpSpec) -> None:
        self._yaml.value = code(print_spec(spec, self._text))
        self._cpp.value = code(signatures_preview(spec))
        for row in self._inputs.rows:
            row.show_rank(spec.domain(row.label).shape)
        is_saved = self._base is not None and spec.to_dict() == self._base.to_dict()
        is_saved = is_saved and self._gpu.value == self._had_gpu_kernels
        self._status.text = "" if is_saved else template("Not saved yet.")

    def _show_problems(self, problems: Sequence[Problem]) -> None:
        """Show each problem beside its field, and clear the errors of all other fields."""
        texts = dict(map(self._place, problems))
        for error in (
            self._name_message,
            self._dtypes_message,
            self._gradient_message,
            self._other_message,
            *(table.message for table in (self._inputs, self._attributes, self._outputs)),
            *(row.message for row in self._rows),
        ):
            error.show(texts.get(error, ""))
        self._save.disabled = bool(problems)

    def _place(self, problem: Problem) -> tuple[FieldError, str]:
        """Return the field that a problem's key leads to, and the words to show beside it."""
        named = {row.label: row.message for row in self._rows}
        match problem.key:
            case ("row", int(index)):
                return self._rows[index].message, problem.short_text
            case ("forward", "op"):
                return self._name_message, problem.short_text
            case ("dtypes",):  # Only known dtypes have a box, so nothing else can be wrong here.
                empty = Message("The list of dtypes is empty. List at least one, such as float32")
                return self._dtypes_message, empty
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
