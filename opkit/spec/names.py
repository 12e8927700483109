"""Names that an op with kernels cannot have, since they become names in C++ and in Python.

They are refused when an op is saved and when it is built, and not when op.yaml is read: an op that
has such a name must still open in the form, where it can be renamed.
"""

import keyword
from collections.abc import Collection, Mapping
from typing import Any

from opkit.base.messages import Message
from opkit.spec.entry import Entry, ForwardEntry
from opkit.spec.op_spec import OpSpec
from opkit.spec.problems import Problem

_CPP17_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t
    class compl const const_cast constexpr continue decltype default delete do double dynamic_cast
    else enum explicit export extern false float for friend goto if inline int long mutable
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast return short signed sizeof static static_assert static_cast struct switch
    template this thread_local throw true try typedef typeid typename union unsigned using virtual
    void volatile wchar_t while xor xor_eq
"""
_CPP20_KEYWORDS = "char8_t co_await co_return co_yield concept consteval constinit requires"
_IN_EVERY_KERNEL = "dev_ctx T Context DenseTensor MetaTensor NULL EOF NAN INFINITY errno UNUSED"

_NEVER_COMPILE = frozenset(f"{_CPP17_KEYWORDS} {_IN_EVERY_KERNEL}".split())
_KEYWORDS = frozenset(f"{_CPP17_KEYWORDS} {_CPP20_KEYWORDS}".split())


def uncompilable_names(entry: Entry) -> list[Problem]:
    """Return a problem, with a key of the entry, for each name that no compiler would take."""
    return [_reserved(key, name) for key, name in _names(entry) if name in _NEVER_COMPILE]


def unusable_names(
    derived: Mapping[str, Any], base: OpSpec | None, constants: Collection[str]
) -> list[Problem]:
    """Return the problems with the names in a derived op.yaml.

    `constants` are the tensors that have no gradient. A name that compiles today is let through
    if the op, `base`, has it already.
    """
    forward = ForwardEntry.parse(derived["forward"])
    had = {name for _, name in _names(base.forward)} if base else set()
    problems = []
    is_keyword = forward.name in _KEYWORDS or keyword.iskeyword(forward.name)
    if is_keyword and not (base and base.name == forward.name):
        message = Message(
            "{name} is a keyword of C++ or Python. Give the op another name", name=forward.name
        )
        problems.append(Problem(("op",), message))
    taken = _gradient_names(forward, len(derived.get("backward", ())), constants)
    for key, name in _names(forward):
        if name in _NEVER_COMPILE or (name in _KEYWORDS and name not in had):
            problems.append(_reserved(key, name))
        elif name in taken and not (name in had and base and base.derivatives):
            message = Message(
                "{name} is what a gradient kernel calls a gradient of {tensor}. Rename it",
                name=name,
                tensor=taken[name],
            )
            problems.append(Problem((key,), message, name))
    return [problem.under("forward") for problem in problems]


def _names(entry: Entry) -> list[tuple[str, str]]:
    """Return each name with the key that it stands under."""
    names = [("args", arg.name) for arg in entry.args]
    return names + [("output", output.name) for output in entry.output]


def _reserved(key: str, name: str) -> Problem:
    return Problem(
        (key,), Message("{name} is reserved in a C++ kernel. Rename it", name=name), name
    )


def _gradient_names(
    forward: ForwardEntry, orders: int, constants: Collection[str]
) -> dict[str, str]:
    """Return the tensor behind each name that the backward entries keep for a gradient."""
    patterns = ["{}_grad"] if orders else []
    if orders > 1:
        patterns += ["grad_{}", "grad_{}_grad"]
    tensors = [arg.name for arg in forward.inputs] + [output.name for output in forward.output]
    return {
        pattern.format(name): name
        for name in tensors
        if name not in constants
        for pattern in patterns
    }
