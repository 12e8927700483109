"""Making an op folder of an op that upstream already has."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.base.messages import Message, joined, listed, message_of
from opkit.base.results import Unavailable
from opkit.base.writing import Content, write_together
from opkit.build.paddle_install import PaddleInstall
from opkit.build.staging import checkout_path, name_in_folder
from opkit.infer.apis import as_comments
from opkit.infer.description import UndescribedError
from opkit.infer.ops import DescribedOp, describe_op
from opkit.infer.torch_names import has_torch
from opkit.source.includes import quoted_headers
from opkit.spec.document import parse_spec, parse_value, print_in_line, print_value
from opkit.spec.draft import placeholder_choices
from opkit.spec.entry import BackwardEntry, Entry, ForwardEntry
from opkit.spec.folder import INFER_META, REFERENCE
from opkit.spec.op_spec import FORMAT, OpSpec
from opkit.spec.origin import ORIGIN, ORIGINAL, AdoptedPiece, Origin
from opkit.spec.original import packed
from opkit.spec.problems import SpecError
from opkit.spec.sources import SPEC, Backend
from opkit.upstream import infer_meta, kernel_files
from opkit.upstream.checkout import KERNELS, Checkout, YamlEntry
from opkit.upstream.following import Follower

_Chain = list[tuple[YamlEntry, Entry]]
"""An op's entries, forward first: each as it is written, and as it is read."""


def adopt(
    name: str,
    checkout: Checkout,
    folder: Path,
    paddle: PaddleInstall,
    *,
    helpers: Sequence[str] = (),
    gpu: bool = True,
) -> None:
    """Write the folder of an op of the checkout's. Nothing is written unless all of it can be."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OpkitError(
            Message("{folder} is not an empty folder. Choose a new one.", folder=folder)
        )
    chain, left_behind = _describable(_entry_chain(checkout, _op_named(checkout, name)))
    entries = [entry for _, entry in chain]
    paths = _kernel_paths(checkout, paddle, entries, helpers, gpu)
    lifted = infer_meta.lift(checkout, [e.infer_meta.func for e in entries if e.infer_meta])
    assembled = infer_meta.assemble(checkout, lifted) if lifted else ""
    paths = kernel_files.with_headers(checkout, paddle, paths, assembled)
    files = {name_in_folder(path): checkout.read(path) for path in paths}
    pieces = {
        n: AdoptedPiece(path=checkout_path(n), digest=digest(text)) for n, text in files.items()
    }
    if lifted:
        files[INFER_META] = assembled
        pieces[INFER_META] = AdoptedPiece(path=lifted[0].path, digest=digest(assembled))
    spec = _spec_text(chain, _dtypes(entries, files))
    place = Message(
        "the entries of {op} in {root}, as {file}", op=name, root=checkout.root, file=SPEC
    )
    described = _described(paddle, parse_spec(spec + _placeholders(entries[0]), place))
    if isinstance(described, Unavailable):
        why = Message("There is no reference.py yet, because {reason}.", reason=described.reason)
        spec += as_comments([why]) + _placeholders(entries[0])
        inferred = {}
    else:
        spec += _inferred_cases(described)
        inferred = {REFERENCE: described.reference}
    origin = Origin(
        format=1,
        checkout=str(checkout.root),
        revision=str(checkout.revision),
        entries={
            raw.name: AdoptedPiece(path=raw.path, digest=digest(raw.text)) for raw, _ in chain
        },
        files=pieces,
        definitions=_definitions(lifted),
        unlike_wheel=_unlike_wheel(checkout, paddle, files),
        without_cpu=tuple(k for k in _kernels(entries) if not checkout.registering(k, "CPU")),
        left_behind=left_behind,
    )
    files[SPEC] = spec
    contents: dict[str, Content] = {**files, **inferred, ORIGINAL: packed(files)}
    contents[ORIGIN] = origin.to_json(indent=2) + "\n"
    write_together({folder / file: content for file, content in contents.items()})


def _op_named(checkout: Checkout, name: str) -> str:
    """Return the op that is meant. A task often names a Python API, whose op has another name."""
    function = name.rpartition(".")[2]
    if checkout.find_entry(function):
        return function
    called = checkout.ops_called_by(function)
    if len(called) > 1:
        raise OpkitError(
            Message(
                "{name} is no op, but a Python function that calls these: {ops}. Name one of them.",
                name=name,
                ops=listed(called),
            )
        )
    return called[0] if called else function


def _described(paddle: PaddleInstall, spec: OpSpec) -> DescribedOp | Unavailable:
    if not has_torch() or not paddle.is_importable:
        return Unavailable(Message("working one out takes both torch and Paddle"))
    try:
        described = describe_op(paddle, spec)
        OpSpec.parse(spec.to_dict() | {"cases": described.cases})
    except (UndescribedError, SpecError) as error:
        return Unavailable(message_of(error))
    return described


def _inferred_cases(described: DescribedOp) -> str:
    """Return the end of op.yaml: what was assumed, and the valid inputs."""
    heading = Message("reference.py and the valid inputs were worked out beside torch.")
    domains = [f"  {name}: {print_in_line(domain)}\n" for name, domain in described.cases.items()]
    comments = as_comments([heading, *described.assumptions])
    return comments + ("cases:\n" + "".join(domains) if domains else "")


def _entry_chain(checkout: Checkout, name: str) -> _Chain:
    """Return the forward entry, and then each that the one before it names as its backward."""
    chain: _Chain = []
    following: str | None = name
    while following and following not in [raw.name for raw, _ in chain]:
        raw = checkout.entry(following, backward=bool(chain))
        place = Message("{file}, in {op}", file=checkout.root / raw.path, op=following)
        entry_class = BackwardEntry if chain else ForwardEntry
        try:
            entry = entry_class.parse(parse_value(raw.mapping, place))
        except SpecError as error:
            raise SpecError(error.problems, [place] * len(error.problems)) from None
        chain.append((raw, entry))
        following = entry.backward
    return chain


def _describable(chain: _Chain) -> tuple[_Chain, dict[str, str]]:
    """Cut a chain before the first backward entry that op.yaml cannot hold, and say why.

    A few of upstream's serve the legacy static graph alone: they name no kernel, or give gradients
    to the forward pass's outputs. The op is still worth adopting without them.
    """
    for length in range(2, len(chain) + 1):
        try:
            parse_spec(_spec_text(chain[:length], ["float32"]) + _placeholders(chain[0][1]), SPEC)
        except SpecError as error:
            return chain[: length - 1], {chain[length - 1][0].name: str(error.problems[0].message)}
    return chain, {}


def _kernels(entries: list[Entry]) -> list[str]:
    return list(dict.fromkeys(entry.kernel.name for entry in entries if entry.kernel))


def _kernel_paths(
    checkout: Checkout,
    paddle: PaddleInstall,
    entries: list[Entry],
    helpers: Sequence[str],
    gpu: bool,
) -> list[str]:
    for entry in entries:
        if entry.kernel and not entry.kernel.is_dense:
            raise OpkitError(
                Message(
                    "{op} has only sparse or SelectedRows kernels, which opkit leaves out.",
                    op=entry.name,
                )
            )
    backends: list[Backend] = ["CPU", "GPU"] if gpu else ["CPU"]
    kernel = entries[0].kernel
    if kernel and not any(checkout.registering(kernel.name, each) for each in backends):
        raise OpkitError(
            Message(
                "No file in {folder} registers {kernel} for the {backends}, so there is nothing "
                "to adopt. Start from `opkit new` instead.",
                folder=checkout.root / KERNELS,
                kernel=kernel.name,
                backends=joined(Message(" or the "), backends),
            )
        )
    followers = [Follower(checkout, paddle, _kernels(entries), each) for each in backends]
    paths = [path for follower in followers for path in follower.files()]
    return paths + [path for name in helpers for path in kernel_files.helper_files(checkout, name)]


def _definitions(lifted: list[infer_meta.Lifted]) -> dict[str, AdoptedPiece]:
    keys = infer_meta.by_key(each.definition for each in lifted)
    pairs = zip(keys, lifted, strict=True)
    return {key: AdoptedPiece(path=each.path, digest=digest(each.text)) for key, each in pairs}


def _dtypes(entries: list[Entry], files: dict[str, str]) -> list[str]:
    """Return the dtypes that all of the op's kernels take."""

    def registered(entry: Entry, backend: Backend) -> list[str] | None:
        if entry.kernel is None:
            return None
        return kernel_files.registered_dtypes(files.values(), entry.kernel.name, backend)

    on_gpu = registered(entries[0], "GPU")
    forward = registered(entries[0], "CPU") or on_gpu
    if forward and on_gpu:
        forward = [name for name in forward if name in on_gpu] or forward
    others = [registered(entry, backend) for entry in entries[1:] for backend in ("CPU", "GPU")]
    return kernel_files.common_dtypes(forward, others)


def _spec_text(chain: _Chain, dtypes: list[str]) -> str:
    """Return op.yaml. Its entries keep upstream's text, so that an edit can be written back."""
    mappings = [raw.mapping for raw, _ in chain]
    mappings[-1] = re.sub(r"\nbackward *:.*", "", mappings[-1])  # What it names is left behind.
    forward, *backward = mappings
    lines = [f"format: {FORMAT}", "forward:", textwrap.indent(forward, "  ")]
    if backward:
        lines.append("backward:")
    lines += [f"  - {textwrap.indent(each, '    ').lstrip()}" for each in backward]
    lines.append(f"dtypes: [{', '.join(dtypes)}]")
    return "\n".join(lines) + "\n"


def _placeholders(entry: Entry) -> str:
    """Return the end of op.yaml for an op whose valid inputs could not be worked out."""
    lines = []
    if placeholders := placeholder_choices(entry.args):
        lines.append("cases:  # These are placeholders. Say what a valid input is.")
        lines += [
            f"  {name}: {{choices: [{print_value(choices)}]}}"
            for name, choices in placeholders.items()
        ]
    return "".join(f"{line}\n" for line in lines)


def _unlike_wheel(
    checkout: Checkout, paddle: PaddleInstall, files: dict[str, str]
) -> tuple[str, ...]:
    """Return the headers that are left to the wheel, though it lacks them or has other ones."""
    include = paddle.include
    headers = {header for text in files.values() for header in quoted_headers(text)}
    return tuple(
        header
        for header in sorted(headers)
        if checkout.has(header) and name_in_folder(header) not in files
        if not (include / header).is_file()
        or (include / header).read_bytes() != (checkout.root / header).read_bytes()
    )
