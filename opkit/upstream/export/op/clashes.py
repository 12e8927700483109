"""Names of a new op that upstream uses somewhere other than where the op's pieces go."""

import re
from collections.abc import Collection, Iterator

from opkit.emit.signatures import kernel_signature
from opkit.spec.entry import BackwardEntry
from opkit.upstream.checkout import INFER_META, KERNELS, Checkout
from opkit.upstream.export.conflicts import NameClash, clash
from opkit.upstream.export.subject import Subject
from opkit.upstream.slots import Slot


def clashes(
    subject: Subject, checkout: Checkout, functions: Collection[str], ours: Collection[Slot]
) -> Iterator[NameClash]:
    """`functions` are its InferMeta functions, and `ours` the slots that it has or had."""
    own = {(slot.path, slot.name) for slot in ours}
    spec, origin = subject.spec, subject.origin
    fresh = [e for e in spec.entries if not origin or e.name not in origin.entries]
    fresh = fresh if spec.kind.runs_its_entries else []
    for entry in fresh:
        found = checkout.find_entry(entry.name, backward=isinstance(entry, BackwardEntry))
        if found and (found.path, entry.name) not in own:
            yield clash(f"{entry.name} in {found.path}")
    compat = checkout.ops_yaml.replace("/ops.yaml", "/op_compat.yaml")
    legacy = rf"^- op *: *\w+ *\({subject.name}\)"
    if fresh and checkout.has(compat) and re.search(legacy, checkout.read(compat), re.MULTILINE):
        yield clash(f"The legacy name {subject.name} in {compat}")
    kernels = {name: entry for name, entry in spec.kernel_entries.items() if entry in fresh}
    for kernel in kernels:
        for path in checkout.registering(kernel, "CPU"):
            if (path, "") not in own:
                yield clash(f"The kernel {kernel} in {path}")
    names = [kernel_signature(entry).function for entry in kernels.values()]
    names += [name for name in functions if not origin or name not in origin.definitions]
    headers = checkout.paths(KERNELS, "*.h") + checkout.paths(INFER_META, "*.h") if names else []
    for path in headers:
        for name in re.findall(rf"\bvoid ({'|'.join(names)})\(", checkout.read(path)):
            if not own & {(path, name), (path, "")}:
                yield clash(f"{name} in {path}")
