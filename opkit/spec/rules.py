"""What must hold between the names in op.yaml. Each rule raises `Invalid` with the key to mend."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

from opkit.base.messages import Message, message_of
from opkit.spec.domain import NUMERIC_KINDS, Domain, expressions_in
from opkit.spec.dtypes import DTYPES, dtype_name
from opkit.spec.entry import Entry, ForwardEntry
from opkit.spec.grammar import NAME, Arg, did_you_mean, parse_call
from opkit.spec.literals import evaluate
from opkit.spec.problems import Invalid


def check_names(entry: Entry) -> None:
    """Check that no name is used twice, and that each list names tensors of the entry."""
    seen: set[str] = set()
    names = [("args", arg.name) for arg in entry.args]
    for key, name in names + [("output", output.name) for output in entry.output]:
        if name in seen:
            message = Message("{name} is used twice. Give each its own name", name=name)
            raise Invalid(key, message=message, about=name)
        seen.add(name)
    inputs = [arg.name for arg in entry.inputs]
    outputs = [output.name for output in entry.output]
    require_among("optional", entry.optional, inputs + outputs)
    require_among("no_need_buffer", entry.no_need_buffer, inputs)
    require_among("intermediate", entry.intermediate, outputs)
    for key, aliases in (("inplace", entry.inplace), ("view", entry.view)):
        require_among(key, [alias.input for alias in aliases], inputs)
        require_among(key, [alias.output for alias in aliases], outputs)


def require_among(
    key: str, names: Iterable[str], known: list[str], *, about: str | None = None
) -> None:
    for name in names:
        if name not in known:
            raise Invalid(
                *key.split("."),
                message=Message("{name} does not belong here", name=name),
                about=about,
                suggestion=did_you_mean(name, known),
            )


def check_order(entry: Entry) -> None:
    """Check that tensors come first and defaults last, as upstream's generators insist."""
    for before, after in pairwise(entry.args):
        if after.is_tensor and not before.is_tensor:
            message = Message("move the tensor {name} before the attributes", name=after.name)
            raise Invalid("args", message=message, about=after.name)
        if before.default is not None and after.default is None:
            message = Message(
                "{name} follows an attribute with a default. Give it one, or move it",
                name=after.name,
            )
            raise Invalid("args", message=message, about=after.name)


def check_kernel(entry: Entry) -> None:
    """Check that the entry has something to run, and that this is given the entry's arguments."""
    if isinstance(entry, ForwardEntry):
        for output in entry.output:
            _require_arguments("output", output.size or "", entry, about=output.name)
    if entry.invoke:
        try:
            _, arguments = parse_call(entry.invoke)
        except ValueError as error:
            raise Invalid("invoke", message=message_of(error)) from None
        _require_arguments("invoke", " ".join(arguments), entry)
    if entry.invoke or (entry.composite and not entry.kernel):
        return
    if entry.infer_meta is None or entry.kernel is None:
        raise Invalid(
            "kernel" if entry.infer_meta else "infer_meta",
            message=Message(
                "this key is missing. Add it with a `func`, or name an API in `builtin`"
            ),
        )
    names = [arg.name for arg in entry.args]
    for key, part in (("infer_meta", entry.infer_meta), ("kernel", entry.kernel)):
        for param in entry.params_of(part):
            if isinstance(param, str) and param not in names:
                try:
                    evaluate(param)
                except ValueError:
                    require_among(f"{key}.param", [param], names)
    _check_data_type(entry, entry.kernel.data_type or "")


def _check_data_type(entry: Entry, selector: str) -> None:
    """Check `kernel.data_type`, which says what the dtype of the kernel is taken from."""
    choices = [arg.name for arg in entry.args if arg.is_tensor or arg.type.kind == "dtype"]
    if selector.startswith("DataType::"):
        try:
            dtype_name(selector)
        except ValueError as error:
            raise Invalid("kernel", "data_type", message=message_of(error)) from None
    elif selector:
        require_among("kernel.data_type", re.findall(rf"{NAME}\b(?!\()", selector), choices)
    elif not entry.inputs:
        message = Message(
            "an op with no tensor input needs a DataType attribute, named in `data_type`"
        )
        raise Invalid("kernel", message=message)


def _require_arguments(
    key: str, expression: str, entry: Entry, *, about: str | None = None
) -> None:
    """Check that each variable in a C++ expression is an argument or an output of the entry."""
    # A variable is a word in lower case. The other branches pass over strings, methods and types.
    words = re.findall(r'"[^"]*"|(?:\.|->|::|<)\w+(?:>(?=\())?|\w+::|\b([a-z_]\w*)', expression)
    known = [arg.name for arg in entry.args] + [output.name for output in entry.output]
    variables = [word for word in words if word not in ("", "true", "false")]
    require_among(key, variables, known, about=about)


def check_domain(entry: Entry, arg: Arg, domain: Domain) -> None:
    """Check that an entry of `cases` suits its argument. Raises with a key of `domain`."""
    kind = arg.type.kind
    applies = {
        "shape": arg.is_tensor,
        "dtype": arg.is_tensor,
        "grad": arg.is_tensor,
        "range": kind in NUMERIC_KINDS,
        "length": arg.type.is_list,
        "choices": True,
        "axis_of": kind in ("int", "scalar"),
    }
    for key in domain.to_dict():
        if not applies[key]:
            message = Message(
                "does not apply to {type} {name}. Remove it", type=arg.type_name, name=arg.name
            )
            raise Invalid(key, message=message)
    if domain.axis_of:
        require_among("axis_of", [domain.axis_of], [tensor.name for tensor in entry.inputs])
    is_whole = kind == "int" or (domain.dtype and not DTYPES[domain.dtype].is_floating)
    if domain.range and is_whole and not expressions_in(domain.range):
        low, high = map(float, domain.range)
        is_empty = math.ceil(low) > high if math.isfinite(low) else low > 0 or low == high
        if is_empty:
            raise Invalid("range", message=Message("holds no integer. Widen it"))
    if arg.is_tensor and domain.range and domain.choices:
        raise Invalid("choices", message=Message("cannot go with a `range`. Keep one of the two"))
    for choice in domain.choices or ():
        if kind not in NUMERIC_KINDS or not expressions_in(choice):
            _check_choice(arg, choice)
    can_be_drawn = kind not in ("str", "layout") and (domain.range or domain.length)
    if needs_choices(arg) and not (domain.choices or domain.axis_of or can_be_drawn):
        message = Message(
            "{arg} has no default. List the values to try, as in `choices: [...]`", arg=arg
        )
        raise Invalid(message=message)


def _check_choice(arg: Arg, choice: object) -> None:
    if arg.is_tensor:
        if not isinstance(choice, int | float):
            message = Message("{choice!r} is not a number, as an element must be", choice=choice)
            raise Invalid("choices", message=message)
        return
    try:
        if choice is not None:
            arg.type.coerce(choice)
    except ValueError as error:
        message = Message("{problem}, as {arg} must be", problem=error, arg=arg)
        raise Invalid("choices", message=message) from None


def needs_choices(arg: Arg) -> bool:
    """Return whether the values to try cannot be guessed, so that `cases` must give them."""
    unguessable = arg.type.is_list or arg.type.kind in ("str", "layout")
    return unguessable and not arg.is_tensor and arg.default is None
