"""Names of a new op that upstream uses somewhere other than where the op's pieces go."""

import re
from collections.abc import Collection, Iterator

from opkit.base.messages import Message
from opkit.emit.signatures import kernel_signature
from opkit.source.cpp import functions_named
from opkit.spec.entry import BackwardEntry
from opkit.upstream.checkout import INFER_META, KERNELS, Checkout
from opkit.upstream.export.conflicts import NameClash, clash
from opkit.upstream.export.subject import Subject
from opkit.upstream.slots import Slot


def clashes(
    subject: Subject, checkout: Checkout, functions: Collection[str], ours: Collection[Slot]
) -> Iterator[NameClash]:
    """Yield a problem for each name of the op's that the checkout has for something else.

    `functions` are the op's InferMeta functions, and `ours` the slots that it has or had.
    """
    own = {(slot.path, slot.name) for slot in ours}
    spec, origin = subject.spec, subject.origin
    new = [each for each in spec.defined_entries if not origin or each.name not in origin.entries]
    for entry in new:
        found = checkout.find_entry(entry.name, backward=isinstance(entry, BackwardEntry))
        if found and (found.path, entry.name) not in own:
            yield clash(Message("{name} in {path}", name=entry.name, path=found.path))

    compat = checkout.ops_yaml.replace("/ops.yaml", "/op_compat.yaml")
    legacy = rf"^- op *: *\w+ *\({subject.name}\)"
    if new and checkout.has(compat) and re.search(legacy, checkout.read(compat), re.MULTILINE):
        yield clash(Message("The legacy name {name} in {path}", name=subject.name, path=compat))

    kernels = {name: entry for name, entry in spec.kernel_entries.items() if entry in new}
    for kernel in kernels:
        for path in checkout.registering(kernel, "CPU"):
            if (path, "") not in own:
                yield clash(Message("The kernel {name} in {path}", name=kernel, path=path))

    names = [kernel_signature(entry).function for entry in kernels.values()]
    names += [name for name in functions if not origin or name not in origin.definitions]
    if not names:
        return
    for path in checkout.paths(KERNELS, "*.h") + checkout.paths(INFER_META, "*.h"):
        for function in functions_named(checkout.read(path), names):
            if function.returns_void and not own & {(path, function.name), (path, "")}:
                yield clash(Message("{name} in {path}", name=function.name, path=path))
