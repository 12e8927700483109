"""Carrying a custom op's sources from one spec to the next.

A registration that already says what the new spec does is left as it is, with its functions. In any
other, the lists that differ and the functions' parameters are replaced. No body is touched. The
registration of a gradient that is turned off stays in its file, under `#if 0`.
"""

import re
from collections.abc import Mapping

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.emit import custom
from opkit.emit.rewrite import update_function
from opkit.emit.signatures import Signature
from opkit.source.cpp import code_of, comments_in, functions_named
from opkit.source.custom_ops import (
    LIST_METHODS,
    CustomRegistration,
    CustomSignature,
    find_custom_registrations,
    is_input,
    registrations_of,
)
from opkit.source.spans import Edit, splice
from opkit.spec.custom import in_names_of, signatures_of
from opkit.spec.op_spec import OpSpec
from opkit.spec.problems import SpecError
from opkit.spec.sources import Backend

_OFF, _END_OF_OFF = "#if 0  // This gradient is turned off in op.yaml.\n", "\n#endif"
_TURNED_OFF = re.compile(f"{re.escape(_OFF)}(.*?){_END_OF_OFF}", re.DOTALL)
_INDENT = "\n    "


def update_custom(texts: Mapping[str, str], old: OpSpec, new: OpSpec) -> dict[str, str]:
    """Return the op's C++ files as they are to be for `new`."""
    if signatures_of(old) == signatures_of(new) and old.name == new.name:
        return dict(texts)
    # Gradients that are off come back for the moment, so that they follow a new name too.
    texts = _with_all_gradients(texts, old.name)
    updated = dict(texts)
    found = registrations_of(texts, old.name) or registrations_of(texts, new.name)
    if not found or [each.order for _, each in found] != list(range(len(found))):
        raise OpkitError(
            Message(
                "The sources do not have one PD_BUILD_OP({op}) with its gradients after it, so "
                "they cannot follow this change. Mend them first.",
                op=old.name,
            )
        )
    wanted = signatures_of(new)
    present = _as_spec_spells(new, [each for _, each in found[: len(wanted)]])
    for file, text in texts.items():
        edits: list[Edit] = []
        for each in [registration for name, registration in found if name == file]:
            edits.append((each.name_span, new.name))
            if each.order >= len(wanted):
                edits += _turning_off(text, each)
            elif wanted[each.order] not in present[each.order : each.order + 1]:
                edits += _new_lists(file, text, each, wanted[each.order])
        updated[file] = splice(text, edits)
    for _, each in found[: len(wanted)]:
        if wanted[each.order] not in present[each.order : each.order + 1]:
            updated = _with_new_parameters(updated, each, old, new)
    return _with_missing_parts(updated, new)


def _with_all_gradients(texts: Mapping[str, str], op: str) -> dict[str, str]:
    registered = {each.order for _, each in registrations_of(texts, op)}

    def turned_on(block: re.Match[str]) -> str:
        found = find_custom_registrations(block[1])
        is_wanted = any(each.op == op and each.order not in registered for each in found)
        return block[1] if is_wanted else block[0]

    return {file: _TURNED_OFF.sub(turned_on, text) for file, text in texts.items()}


def _turning_off(text: str, registration: CustomRegistration) -> list[Edit]:
    """A directive needs a line of its own."""
    start, end = registration.span
    before = "" if text[:start].endswith("\n") else "\n"
    after = "" if text[end : end + 1] in ("", "\n") else "\n"
    return [((start, start), before + _OFF), ((end, end), _END_OF_OFF + after)]


def _as_spec_spells(spec: OpSpec, found: list[CustomRegistration]) -> list[CustomSignature]:
    signatures = [signature for each in found if (signature := each.signature)]
    try:
        return in_names_of(spec, signatures) if len(signatures) == len(found) else []
    except (ValueError, SpecError):
        return []


def _new_lists(
    file: str, text: str, registration: CustomRegistration, wanted: CustomSignature
) -> list[Edit]:
    """Replace each list that differs. The comments that were in it go above the new one."""
    if "#" in code_of(text)[slice(*registration.span)]:
        raise OpkitError(
            Message(
                "{file}:{line}: this registration has a preprocessor directive in it, so it cannot "
                "follow this change. Edit it and op.yaml by hand.",
                file=file,
                line=registration.line,
            )
        )
    signature, calls = registration.signature, registration.calls
    old_lines = custom.builder_calls(signature) if signature else {}
    new_lines = custom.builder_calls(wanted)
    edits: list[Edit] = []
    after = text.index(")", registration.name_span[1]) + 1
    for method in LIST_METHODS:
        line = new_lines.get(method, "").lstrip()
        if method not in calls:
            if line:
                edits.append(((after, after), _INDENT + line))
            continue
        start, after = calls[method].span
        if signature and old_lines.get(method) == new_lines.get(method):
            continue
        comments = comments_in(text[start:after])
        if not line and not comments and text[:start].rstrip().endswith(")"):
            start = len(text[:start].rstrip())
        replacement = _INDENT.join([*comments, line])
        if text.startswith("\n", after):
            replacement = replacement.rstrip()
        edits.append(((start, after), replacement))
    return edits


def _with_new_parameters(
    texts: dict[str, str], registration: CustomRegistration, old: OpSpec, new: OpSpec
) -> dict[str, str]:
    order = registration.order
    for method, signature_of in custom.SIGNATURES.items():
        if function := registration.function(method):
            before = Signature(function, ())
            if order < len(old.entries):
                before = signature_of(old.entries[order], function)
            after = signature_of(new.entries[order], function)
            texts = _resigned(texts, before, after, method)
    return texts


def _resigned(
    texts: dict[str, str], before: Signature, after: Signature, method: str = custom.KERNEL
) -> dict[str, str]:
    result = re.compile(rf"\b(?:void|std::vector<(?:paddle::)?Tensor>)(?=\s+{after.function}\s*\()")
    return {
        file: update_function(
            result.sub(after.result, text),
            before,
            after,
            _is_shape if method == custom.INFER_SHAPE else is_input,
        )
        for file, text in texts.items()
    }


def _is_shape(parameter: str) -> bool:
    return bool(re.search(r"<\s*int64_t\s*>", parameter))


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
