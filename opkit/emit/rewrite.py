"""Carrying the user's sources from one spec to the next.

Only parameter lists, names and registered dtypes are edited. A body is never touched, so one
that uses a removed argument fails to compile, at its own line.
"""

import re
from collections.abc import Callable

from opkit.emit import sources
from opkit.emit.signatures import (
    Signature,
    infer_meta_signature,
    kernel_signature,
    parameter_list,
)
from opkit.source.bodies import find_slip
from opkit.source.cpp import find_functions, same_type
from opkit.source.registrations import find_registrations
from opkit.source.spans import splice
from opkit.spec.dtypes import DTYPES
from opkit.spec.entry import Entry
from opkit.spec.op_spec import OpSpec


def kernel_pairs(old: OpSpec, new: OpSpec) -> list[tuple[Entry, Entry]]:
    """Entries are matched by order: forward with forward, gradient with gradient."""
    pairs = zip(old.entries, new.entries, strict=False)
    return [(before, after) for before, after in pairs if before.kernel and after.kernel]


def update_cpp(text: str, old: OpSpec, new: OpSpec) -> str:
    for before, after in kernel_pairs(old, new):
        assert before.kernel and after.kernel and before.infer_meta and after.infer_meta
        text = update_function(text, kernel_signature(before), kernel_signature(after))
        # A function of the wheel's, which a body may call, keeps its name.
        is_own = after in sources.own_infer_meta_entries(new) and _declares(
            text, before.infer_meta.func
        )
        if is_own or before.infer_meta.func == after.infer_meta.func:
            text = update_function(text, infer_meta_signature(before), infer_meta_signature(after))
        text = _update_registration(text, before.kernel.name, after.kernel.name, old, new, after)
        text = re.sub(
            rf"(?<=/){before.kernel.name}(?=_kernel(?:_impl)?\.h\")", after.kernel.name, text
        )
    return text


def _declares(text: str, function: str) -> bool:
    return function in text and any(found.name == function for found in find_functions(text))


def fit_to(text: str, spec: OpSpec) -> str:
    """Mend each kernel that has missed a change, as the number or order of its parameters shows."""
    for entry in spec.kernel_entries.values():
        signature = kernel_signature(entry)
        wanted = [parameter.name for parameter in signature.parameters]
        for function in find_functions(text):
            written = [parameter.name for parameter in function.parameters]
            pairs = zip(written, wanted, strict=False)
            is_swapped = any(name != expected and name in wanted for name, expected in pairs)
            if function.name == signature.function and (is_swapped or len(written) != len(wanted)):
                text = update_function(text, Signature(signature.function, ()), signature)
                break
    return text


def update_function(
    text: str,
    before: Signature,
    after: Signature,
    comes_first: Callable[[str], bool] = lambda text: True,
) -> str:
    """Give every declaration and definition of `before` the name and parameters of `after`.

    `comes_first` picks the parameters that lead in `before`, wherever the user has written them.
    """
    if before == after:
        return text
    text = re.sub(rf"\b{before.function}\b", after.function, text)
    edits = []
    for function in find_functions(text):
        # With a ) missing, the parser's guess at the end of the list may take in the body.
        if function.name != after.function or find_slip(text[slice(*function.parameters_span)]):
            continue
        written = list(function.parameter_texts)
        config = [written.pop()] if written and "MetaConfig" in written[-1] else []
        written.sort(key=comes_first, reverse=True)
        # A parameter that stays keeps the user's spelling, which is what the body uses.
        kept = {}
        if len(written) == len(before.parameters):
            kept = dict(zip(before.parameters, written, strict=True))
        elif written and "Context" in written[0]:
            kept = {after.parameters[0]: written[0]}
        parameters = [kept.get(parameter, str(parameter)) for parameter in after.parameters]
        start = function.parameters_span[0]
        column = start - text.rfind("\n", 0, start) - 1
        edits.append((function.parameters_span, parameter_list(parameters + config, column=column)))
    return splice(text, edits)


def _update_registration(
    text: str, before: str, after: str, old: OpSpec, new: OpSpec, entry: Entry
) -> str:
    dropped = [DTYPES[name].cpp for name in old.dtypes if name not in new.dtypes]
    added = [DTYPES[n].cpp for n in sources.registered_dtypes(new, entry) if n not in old.dtypes]
    edits = []
    for found in find_registrations(text):
        types = [t for t in found.cpp_types if not any(same_type(t, gone) for gone in dropped)]
        types += [t for t in added if not any(same_type(t, there) for there in types)]
        if found.kernel == before and (before != after or tuple(types) != found.cpp_types):
            macro = sources.registration(
                after, found.function, types or found.cpp_types, found.backend
            )
            edits.append((found.span, macro))
    return splice(text, edits)


def add_infer_meta(text: str, entry: Entry) -> str:
    """`text` with a skeleton for the entry's InferMeta function, unless it has one."""
    if _declares(text, infer_meta_signature(entry).function):
        return text
    return (
        f"{text}\nnamespace phi {{\n\n{sources.infer_meta_skeleton(entry)}\n}}  // namespace phi\n"
    )
