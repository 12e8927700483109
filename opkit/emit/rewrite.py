"""Carrying the user's sources from one spec to the next.

Only parameter lists, names and registered dtypes are edited. A body is never touched, so one
that uses a removed argument fails to compile, at its own line.
"""

import ast
import re

from opkit.emit import sources
from opkit.emit.cpp_source import find_functions, find_registrations, same_type, splice
from opkit.emit.signatures import (
    Signature,
    infer_meta_signature,
    kernel_signature,
    parameter_list,
)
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
        if after in sources.own_infer_meta_entries(new) or (
            before.infer_meta.func == after.infer_meta.func
        ):
            text = update_function(text, infer_meta_signature(before), infer_meta_signature(after))
        text = _update_registration(text, before.kernel.name, after.kernel.name, old, new, after)
        text = re.sub(
            rf"(?<=/){before.kernel.name}(?=_kernel(?:_impl)?\.h\")", after.kernel.name, text
        )
    return text


def update_function(text: str, before: Signature, after: Signature) -> str:
    """Give every declaration and definition of `before` the name and parameters of `after`."""
    if before == after:
        return text
    text = re.sub(rf"\b{before.function}\b", after.function, text)
    edits = []
    for function in find_functions(text):
        if function.name != after.function:
            continue
        written = list(function.parameter_texts)
        config = [written.pop()] if written and "MetaConfig" in written[-1] else []
        # A parameter that stays keeps the user's spelling, which is what the body uses.
        kept = {}
        if len(written) == len(before.parameters):
            kept = dict(zip(before.parameters, written, strict=True))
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
    if any(f.name == infer_meta_signature(entry).function for f in find_functions(text)):
        return text
    return (
        f"{text}\nnamespace phi {{\n\n{sources.infer_meta_skeleton(entry)}\n}}  // namespace phi\n"
    )


def replace_body(text: str, function: str, body: str) -> tuple[str, int] | None:
    """`text` with another body for `function`, and that body's first line, if it is there."""
    for found in find_functions(text):
        if found.name == function and found.body_span:
            first_line = text.count("\n", 0, found.body_span[0]) + 2
            return splice(text, [(found.body_span, f"{{\n{body.rstrip()}\n}}")]), first_line
    return None


def update_references(text: str, old: OpSpec, new: OpSpec) -> str:
    """Rewrite the parameters of each function in reference.py that lists exactly the old ones."""
    before, after = ([arg.python_name for arg in spec.call_args] for spec in (old, new))
    try:
        functions = [node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
    except SyntaxError:
        return text  # The check says what is wrong with it.
    leading = {"numpy_reference": 0, "torch_reference": 0, "verify": 1, "prepare": 1}
    lines = text.splitlines(keepends=True)
    edits = []
    for function in functions:
        names = [arg.arg for arg in function.args.args]
        count = leading.get(function.name)
        if count is None or before == after or sorted(names[count:]) != sorted(before):
            continue
        start = text.index("(", sum(map(len, lines[: function.lineno - 1])))
        end = re.compile(r"\)\s*(->[^:]*)?:").search(text, start)
        if end:
            edits.append(((start + 1, end.start()), ", ".join(names[:count] + after)))
    return splice(text, edits)
