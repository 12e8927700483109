"""Finding one function or functor of an op's C++, so that a cell can hold it alone.

An adopted op's formula often lies in a file of thousands of lines, among those of other ops.
"""

from dataclasses import dataclass
from itertools import groupby

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, joined, lines, listed, sentences, template
from opkit.emit import custom
from opkit.emit.signatures import kernel_signature
from opkit.source.bodies import find_bodies
from opkit.source.custom_ops import registrations_of
from opkit.source.reach import (
    Block,
    blocks_of,
    functions_of,
    reached_blocks,
    reached_from,
    registered_kernels,
)
from opkit.source.registrations import registers
from opkit.spec.entry import Entry
from opkit.spec.folder import OpFolder, custom_file, kernel_file
from opkit.spec.grammar import did_you_mean
from opkit.spec.origin import ORIGIN
from opkit.spec.sources import Backend


@dataclass(frozen=True)
class DefinitionPlace:
    file: str
    name: str
    index: int
    """Its place among the file's definitions of that name, from 0."""


def own_code(folder: OpFolder) -> list[str]:
    """Return a line for each file, with the definitions there that the op's kernels lead to."""
    texts = folder.implementation().sources.texts
    blocks = [
        block
        for block in reached_blocks(texts, folder.spec.kernel_entries)
        if block.has_body and block.names and not block.kernels
    ]
    blocks.sort(key=lambda block: (block.file, block.line))
    return [
        joined(": ", [file, listed(f"{min(each.names)} ({each.line})" for each in group)])
        for file, group in groupby(blocks, lambda block: block.file)
    ]


def definitions_named(file: str, text: str, name: str) -> list[Block]:
    """Return a file's definitions of a name, which are several if it is overloaded."""
    blocks = blocks_of(file, text) if name in text else ()
    return [each for each in blocks if name in each.names and each.has_body and not each.kernels]


def find_definition(folder: OpFolder, label: str, *, gpu: bool) -> DefinitionPlace:
    """Return where a definition is. `label` is its name, or `name:2` for the second of several."""
    name, _, number = label.partition(":")
    sources = folder.implementation().sources
    found = [
        (DefinitionPlace(file, name, index), block)
        for file, text in sources.texts.items()
        if folder.spec.is_custom or not file.endswith(".cc" if gpu else ".cu")
        for index, block in enumerate(definitions_named(file, text, name))
    ]
    if not found:
        known = [
            n for b in reached_blocks(sources.texts, folder.spec.kernel_entries) for n in b.names
        ]
        problem = Message("No file of {folder} defines {name}.", folder=folder.path, name=name)
        raise OpkitError(sentences(problem, did_you_mean(name, dict.fromkeys(known))))
    if by_macro := [block for _, block in found if block.is_macro_call]:
        raise OpkitError(_defined_by_macro(folder, name, by_macro[0].file))
    labels = [f"{name}:{each}" for each in range(1, len(found) + 1)]
    if label in labels:
        return found[labels.index(label)][0]
    if len(found) == 1 and not number:
        return found[0][0]
    rows = []
    for each, (_, block) in zip(labels, found, strict=True):
        head = " ".join(block.code.partition("{")[0].split())
        rows.append(f"  --name {each}  {block.file}:{block.line}  {head}")
    heading = Message("Say which definition of {name} you mean:", name=name)
    raise OpkitError(lines(heading, *rows))


def kernel_home(
    folder: OpFolder, entry: Entry, backend: Backend, *, is_for_body: bool
) -> tuple[str, str]:
    """Return the file that a kernel's cell is written to, and the name of the kernel's function.

    Upstream may register a kernel in a file of another name, and keep its body in a header.
    """
    assert entry.kernel
    if entry.is_custom:
        return custom_home(folder, entry, "SetKernelFn", backend)
    kernel, function = entry.kernel.name, kernel_signature(entry).function
    texts = folder.implementation().sources.texts if (folder.path / ORIGIN).exists() else {}
    file = next((n for n, text in texts.items() if registers(n, text, kernel, backend)), None)
    if file is None:
        return kernel_file(kernel, backend), function
    registrations = [block for block in blocks_of(file, texts[file]) if kernel in block.kernels]
    function = next((name for each in registrations for name in functions_of(each)), function)
    if not is_for_body:
        return file, function
    others = [name for name in texts if not name.endswith(".cc" if backend == "GPU" else ".cu")]
    for name in (file, *others):
        if find_bodies(texts[name], function):
            return name, function
    raise OpkitError(_defined_by_macro(folder, function, file))


def custom_home(folder: OpFolder, entry: Entry, method: str, backend: Backend) -> tuple[str, str]:
    """Return the file and the name of the function that a registration gives to a method.

    For the GPU, that is the first function in a .cu file to which the registered one leads.
    """
    spec, texts = folder.spec, folder.implementation().sources.texts
    order = spec.entries.index(entry)
    found = [each for _, each in registrations_of(texts, spec.name) if each.order == order]
    if not found and len(texts) <= 1:
        # A cell has written over the registration, and the next one may put it back.
        usual = custom.functions_of(spec, order).get(method)
        return next(iter(texts), custom_file(spec.name, backend)), usual.function if usual else ""
    function = found[0].function(method) if found else ""
    blocks = [block for file, text in texts.items() for block in blocks_of(file, text)]
    defined = [block for block in blocks if function in block.names and block.has_body]
    if backend == "GPU":
        reached = reached_from(defined, blocks)
        defined = [each for each in reached if each.file.endswith(".cu") and each.has_body]
    if not defined:
        if backend == "GPU":
            text = template(
                "No .cu file defines a function for {method} of {entry}. Write it with %%opfile."
            )
        else:
            text = template(
                "No file defines a function for {method} of {entry}. Write it with %%opfile."
            )
        raise OpkitError(Message(text, method=method, entry=entry.name))
    return defined[0].file, min(defined[0].names)


def refuse_dropping_kernels(folder: OpFolder, file: str, cell: str) -> None:
    """Raise `OpkitError` if a cell for one kernel would replace a file that other ops share."""
    own = folder.spec.kernel_entries
    if file in [kernel_file(kernel, backend) for kernel in own for backend in ("CPU", "GPU")]:
        return
    text = folder.implementation().sources.texts.get(file, "")
    if lost := registered_kernels(file, text) - registered_kernels(file, cell) - own.keys():
        problem = Message(
            "The cell would replace all of {file}, and drop kernels of other ops, such as "
            "{kernel}. Nothing was written. Use --body, or give one of these to --name:",
            file=file,
            kernel=min(lost),
        )
        raise OpkitError(lines(problem, *own_code(folder)))


def _defined_by_macro(folder: OpFolder, function: str, file: str) -> str:
    advice = Message(
        "A macro defines {function} in {file}, so it has no body to write. Give one of the "
        "others to --name:",
        function=function,
        file=file,
    )
    return lines(advice, *own_code(folder))
