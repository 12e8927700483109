"""A gradient that has been turned off, kept so that turning it on again undoes that.

Its kernels are renamed to `*.unused`, and its entries are kept in a hidden file. That file has the
whole spec: the op as it is now, with all the gradients that it has set aside. Every save carries
the whole spec and the unused files along, as it does the rest, so they always fit the op.
"""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opkit.base.errors import OpkitError
from opkit.base.files import read_source, read_text
from opkit.emit.signatures import kernel_signature
from opkit.source.cpp import find_functions
from opkit.spec.document import parse_spec, print_spec
from opkit.spec.draft import Draft
from opkit.spec.folder import OpFolder, kernel_file
from opkit.spec.op_spec import OpSpec

SET_ASIDE = ".unused-gradient"
UNUSED = ".unused"
"""Added to the name of a file whose kernel the op no longer has, so that it is not compiled."""


@dataclass(frozen=True)
class EditedOp:
    """An op as the form and `Op.edit` start from it."""

    spec: OpSpec
    whole: OpSpec
    """The spec with the gradients that it has set aside. It is `spec` itself if there are none."""
    last_invoke: str = ""
    """The gradient's `invoke`, when the op last had a gradient."""
    had_second_order: bool = False
    """Whether the op had a second order, when it last had a gradient."""

    @classmethod
    def open(cls, path: Path) -> "EditedOp":
        spec = OpFolder.open(path).spec
        earlier = _read_set_aside(path) or _infer_set_aside(path, spec)
        return earlier.saved_as(spec) if earlier else cls.of(spec)

    @classmethod
    def of(cls, spec: OpSpec) -> "EditedOp":
        """Return an op that has set nothing aside."""
        draft = Draft.from_spec(spec)
        return cls(spec, spec, draft.backward_invoke, draft.double_backward)

    def saved_as(self, spec: OpSpec) -> "EditedOp":
        """Return the op as it is once `spec` has replaced its own."""
        latest = EditedOp.of(spec) if spec.derivatives else self
        return replace(latest, spec=spec, whole=_with_gradients_of(self.whole, spec))

    @property
    def set_aside_text(self) -> str | None:
        """The text of the hidden file, or None if nothing is set aside."""
        if self.whole is self.spec:
            return None
        kept = {"invoke": self.last_invoke, "second_order": self.had_second_order}
        return f"{json.dumps(kept)}\n{print_spec(self.whole)}"

    @property
    def draft(self) -> Draft:
        """The op's choices. Those about a gradient that is off are as when it was turned off."""
        draft = Draft.from_spec(self.spec)
        if draft.backward:
            return draft
        return replace(
            _with_gradient_choices(draft, Draft.from_spec(self.whole)),
            backward_invoke=self.last_invoke,
            double_backward=self.had_second_order,
        )

    def spec_of(self, draft: Draft) -> OpSpec:
        """Return the spec that `draft` makes of this op. Raises `SpecError`."""
        spec = draft.to_spec(self.spec)
        if _has_more_gradients(spec, self.spec) and self.whole is not self.spec:
            return draft.to_spec(self.whole)
        return spec


def _has_more_gradients(spec: OpSpec, other: OpSpec) -> bool:
    """Return whether `spec` has an entry or a kernel at an order at which `other` has none."""
    pairs = zip(spec.entries, other.entries, strict=False)
    has_more_kernels = any(ours.kernel and not theirs.kernel for ours, theirs in pairs)
    return has_more_kernels or len(spec.entries) > len(other.entries)


def _with_gradients_of(earlier: OpSpec, spec: OpSpec) -> OpSpec:
    """Return `spec`, with those gradients of `earlier` that it lacks, fitted to its signature."""
    if not _has_more_gradients(earlier, spec):
        return spec
    now = Draft.from_spec(spec)
    then = Draft.from_spec(earlier).with_signature(now.args, now.output)
    if not now.backward:
        # A gradient also goes when every input is marked `grad: false`, so those marks are undone.
        cases = {
            name: domain | {"grad": then.cases.get(name, {}).get("grad", True)}
            if "grad" in domain
            else domain
            for name, domain in now.cases.items()
        }
        now = replace(_with_gradient_choices(now, then), cases=cases)
    draft = replace(
        now,
        backward=True,
        backward_invoke=then.backward_invoke,
        double_backward=now.double_backward or then.double_backward,
    )
    try:
        return _grafted(spec, draft.to_spec(earlier))
    except OpkitError:
        return spec  # The op can have no such gradient any more. Its files stay as they are.


def _with_gradient_choices(draft: Draft, other: Draft) -> Draft:
    return replace(draft, backward_needs=other.backward_needs, no_gradient=other.no_gradient)


def _grafted(spec: OpSpec, donor: OpSpec) -> OpSpec:
    """Return `spec` with the entries of `donor` for the orders at which it has no kernel."""
    entries: list[dict[str, Any]] = [entry.to_dict() for entry in donor.entries]
    for order, (own, other) in enumerate(zip(spec.entries, donor.entries, strict=False)):
        if order == 0 or own.kernel:
            entries[order] = own.to_dict() | {"backward": other.backward}
    grafts = {"forward": entries[0], "backward": entries[1:]}
    return OpSpec.parse(spec.to_dict() | grafts | {"cases": donor.to_dict().get("cases", {})})


def _read_set_aside(path: Path) -> EditedOp | None:
    try:
        first_line, _, rest = read_text(path / SET_ASIDE).partition("\n")
        kept, whole = json.loads(first_line), parse_spec(rest)
        return EditedOp(whole, whole, str(kept["invoke"]), bool(kept["second_order"]))
    except (OpkitError, ValueError, LookupError, TypeError):
        return None  # The file is absent or damaged, and the unused kernels will have to do.


def _infer_set_aside(path: Path, spec: OpSpec) -> EditedOp | None:
    """Work out the gradient from its unused kernel's parameters, for want of the hidden file."""
    file = path / (kernel_file(f"{spec.name}_grad") + UNUSED)
    if spec.derivatives or not spec.compiled_entries or not file.is_file():
        return None
    draft = replace(Draft.from_spec(spec), backward=True)
    draft = replace(
        draft, double_backward=(path / (kernel_file(f"{spec.name}_double_grad") + UNUSED)).is_file()
    )
    try:
        derived = draft.to_spec(spec)
    except OpkitError:
        return None
    if not derived.derivatives:
        return None
    function = kernel_signature(derived.entries[1]).function
    defined = (each for each in find_functions(read_source(file)) if each.name == function)
    written = {parameter.name for each in defined for parameter in each.parameters}
    outputs = [output.name for output in spec.forward.output if output.name in written]
    inputs = [arg.name for arg in spec.forward.inputs]
    whole = replace(draft, backward_needs=(*inputs, *outputs)).to_spec(spec)
    return EditedOp(whole, whole)


def split_unused(name: str) -> tuple[str, int | None]:
    """Return a file's name when it is in use, and for an unused one its number: later is higher."""
    if match := re.fullmatch(rf"(.*){re.escape(UNUSED)}(\d*)", name):
        return match[1], int(match[2] or 0)
    return name, None


def unused_name(name: str, number: int) -> str:
    return f"{name}{UNUSED}{number or ''}"
