"""Carrying a custom op's sources from one spec to the next.

A registration that already says what the new spec does is left as it is, with its functions. In any
other, the lists of names and the functions' parameters are replaced. No body is touched, and a
gradient that is turned off loses only its registration.
"""

import re
from collections.abc import Mapping

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.emit import custom
from opkit.emit.rewrite import update_function
from opkit.emit.signatures import Signature
from opkit.source.cpp import functions_named
from opkit.source.custom_ops import CustomRegistration, CustomSignature, registrations_of
from opkit.source.spans import Edit, splice
from opkit.spec.custom import in_names_of, signatures_of
from opkit.spec.op_spec import OpSpec
from opkit.spec.problems import SpecError
from opkit.spec.sources import Backend

_LISTS = ("Inputs", "Outputs", "Attrs", "SetInplaceMap")


def update_custom(texts: Mapping[str, str], old: OpSpec, new: OpSpec) -> dict[str, str]:
    """Return the op's C++ files as they are to be for `new`."""
    updated = dict(texts)
    if signatures_of(old) == signatures_of(new) and old.name == new.name:
        return updated
    found = registrations_of(texts, old.name) or registrations_of(texts, new.name)
    if not found or [each.order for _, each in found] != list(range(len(found))):
        raise OpkitError(
            Message(
                "The sources do not have one PD_BUILD_OP({op}) with its gradients after it, so "
                "they cannot follow this change. Mend them first.",
                op=old.name,
            )
        )
    present, wanted = _as_spec_spells(new, [each for _, each in found]), signatures_of(new)
    for file, text in texts.items():
        edits: list[Edit] = []
        for each in [registration for name, registration in found if name == file]:
            if each.order >= len(wanted):
                edits.append(((len(text[: each.span[0]].rstrip()), each.span[1]), ""))
                continue
            edits.append((each.name_span, new.name))
            if wanted[each.order] not in present[each.order : each.order + 1]:
                edits += _new_lists(each, wanted[each.order])
        updated[file] = splice(text, edits)
    for _, each in found[: len(wanted)]:
        if wanted[each.order] not in present[each.order : each.order + 1]:
            updated = _with_new_parameters(updated, each, old, new)
    return _with_missing_parts(updated, new)


def _as_spec_spells(spec: OpSpec, found: list[CustomRegistration]) -> list[CustomSignature]:
    signatures = [signature for each in found if (signature := each.signature)]
    try:
        return in_names_of(spec, signatures) if len(signatures) == len(found) else []
    except (ValueError, SpecError):
        return []


def _new_lists(registration: CustomRegistration, wanted: CustomSignature) -> list[Edit]:
    spans = [call.span for method, call in registration.calls.items() if method in _LISTS]
    start = min(call.span[0] for call in registration.calls.values())
    text = "".join(f"\n{line}" for line in custom.builder_calls(wanted).values())
    return [((start, start), text), *((span, "") for span in spans)]


def _with_new_parameters(
    texts: dict[str, str], registration: CustomRegistration, old: OpSpec, new: OpSpec
) -> dict[str, str]:
    order = registration.order
    for method, signature_of in custom.SIGNATURES.items():
        if function := registration.function(method):
            before = Signature(function, ())
            if order < len(old.entries):
                before = signature_of(old.entries[order], function)
            texts = _resigned(texts, before, signature_of(new.entries[order], function))
    return texts


def _resigned(texts: dict[str, str], before: Signature, after: Signature) -> dict[str, str]:
    result = re.compile(rf"\b(?:void|std::vector<(?:paddle::)?Tensor>)(?=\s+{after.function}\s*\()")
    return {
        file: update_function(result.sub(after.result, text), before, after)
        for file, text in texts.items()
    }


def _with_missing_parts(texts: dict[str, str], spec: OpSpec) -> dict[str, str]:
    """Add a registration, and a skeleton unless its function is there, for each new gradient."""
    for order in range(len(registrations_of(texts, spec.name)), len(spec.entries)):
        file, last = registrations_of(texts, spec.name)[-1]
        functions = custom.functions_of(spec, order)
        kernel = functions[custom.KERNEL]
        parts = [custom.registration_text(spec, order, functions)]
        if not any(functions_named(text, [kernel.function]) for text in texts.values()):
            backend: Backend = "GPU" if file.endswith(".cu") else "CPU"
            parts.insert(0, custom.function_skeleton(spec, order, custom.KERNEL, backend).strip())
        end = last.span[1]
        texts[file] = splice(texts[file], [((end, end), "\n\n" + "\n\n".join(parts))])
        texts = _resigned(texts, Signature(kernel.function, ()), kernel)
    return texts
