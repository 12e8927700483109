"""Making an op folder of an op that upstream already has."""

import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.base.writing import write_if_changed
from opkit.build.paddle_install import find_paddle_install
from opkit.build.staging import PHI
from opkit.spec.document import parse_spec, parse_value, print_value
from opkit.spec.draft import placeholder_choices
from opkit.spec.entry import BackwardEntry, Entry, ForwardEntry
from opkit.spec.folder import INFER_META, SPEC
from opkit.spec.op_spec import FORMAT
from opkit.spec.origin import ORIGIN, Origin, Piece
from opkit.spec.problems import SpecError
from opkit.spec.sources import Backend
from opkit.upstream import infer_meta, kernel_files
from opkit.upstream.checkout import KERNELS, Checkout, YamlEntry, includes_of


def adopt(
    name: str, checkout: Checkout, folder: Path, *, helpers: Sequence[str] = (), gpu: bool = True
) -> None:
    """Nothing is written unless all of it can be."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OpkitError(f"{folder} is not an empty folder. Choose a new one.")
    chain = _entry_chain(checkout, name)
    entries = [entry for _, entry in chain]
    paths = _kernel_paths(checkout, entries, helpers, gpu)
    lifted = infer_meta.lift(checkout, [e.infer_meta.func for e in entries if e.infer_meta])
    assembled = infer_meta.assemble(checkout, lifted) if lifted else ""
    paths = kernel_files.with_headers(checkout, find_paddle_install(), paths, assembled)
    files = {path.removeprefix(f"{PHI}/"): checkout.read(path) for path in paths}
    pieces = {own: Piece(path=f"{PHI}/{own}", digest=digest(text)) for own, text in files.items()}
    if lifted:
        files[INFER_META] = assembled
        pieces[INFER_META] = Piece(path=lifted[0].path, digest=digest(assembled))
    spec = _spec_text(chain, _dtypes(entries, files))
    parse_spec(spec, f"the entries of {name} in {checkout.root}, as {SPEC}")
    origin = Origin(
        format=1,
        checkout=str(checkout.root),
        revision=checkout.revision,
        entries={raw.name: Piece(path=raw.path, digest=digest(raw.text)) for raw, _ in chain},
        files=pieces,
        definitions=_definitions(lifted),
        unlike_wheel=_unlike_wheel(checkout, files),
    )
    _write(folder, files | {ORIGIN: origin.model_dump_json(indent=2) + "\n", SPEC: spec})


def _entry_chain(checkout: Checkout, name: str) -> list[tuple[YamlEntry, Entry]]:
    """The forward entry, then each that the one before it names as its backward."""
    chain: list[tuple[YamlEntry, Entry]] = []
    following: str | None = name
    while following and following not in [raw.name for raw, _ in chain]:
        raw = checkout.entry(following, backward=bool(chain))
        place = f"{checkout.root / raw.path}, in {following}"
        try:
            entry = (BackwardEntry if chain else ForwardEntry).parse(
                parse_value(raw.mapping, place)
            )
        except SpecError as error:
            raise SpecError(error.problems, [place] * len(error.problems)) from None
        chain.append((raw, entry))
        following = entry.backward
    return chain


def _kernel_paths(
    checkout: Checkout, entries: list[Entry], helpers: Sequence[str], gpu: bool
) -> list[str]:
    for entry in entries:
        if entry.kernel and not entry.kernel.is_dense:
            raise OpkitError(
                f"{entry.name} has only sparse or SelectedRows kernels, which opkit leaves out."
            )
        if entry.kernel and not checkout.registering(entry.kernel.name, "CPU"):
            raise OpkitError(
                f"No file in {checkout.root / KERNELS} registers {entry.kernel.name} for the CPU, "
                "and an op is checked against its CPU kernel. Start from `opkit new` instead."
            )
    kernels = [entry.kernel.name for entry in entries if entry.kernel]
    paths = kernel_files.sources_of(checkout, kernels, "CPU")
    paths += kernel_files.sources_of(checkout, kernels, "GPU") if gpu else []
    return paths + [path for name in helpers for path in kernel_files.helper_files(checkout, name)]


def _definitions(lifted: list[infer_meta.Lifted]) -> dict[str, Piece]:
    keys = infer_meta.by_key(each.definition for each in lifted)
    pairs = zip(keys, lifted, strict=True)
    return {key: Piece(path=each.path, digest=digest(each.text)) for key, each in pairs}


def _dtypes(entries: list[Entry], files: dict[str, str]) -> list[str]:
    def registered(entry: Entry, backend: Backend) -> list[str] | None:
        if entry.kernel is None:
            return None
        return kernel_files.registered_dtypes(files.values(), entry.kernel.name, backend)

    on_gpu = registered(entries[0], "GPU")
    forward = registered(entries[0], "CPU")
    forward = forward and ([name for name in forward if not on_gpu or name in on_gpu] or forward)
    others = [registered(entry, backend) for entry in entries[1:] for backend in ("CPU", "GPU")]
    return kernel_files.common_dtypes(forward, others)


def _spec_text(chain: list[tuple[YamlEntry, Entry]], dtypes: list[str]) -> str:
    """The entries keep upstream's text, so that an edit to one can be written back as it is."""
    (forward, entry), *backward = chain
    lines = [f"format: {FORMAT}", "forward:", textwrap.indent(forward.mapping, "  ")]
    lines += ["backward:"] * bool(backward)
    lines += [f"  - {textwrap.indent(raw.mapping, '    ').lstrip()}" for raw, _ in backward]
    lines.append(f"dtypes: [{', '.join(dtypes)}]")
    if placeholders := placeholder_choices(entry.args):
        lines.append("cases:  # These are placeholders. Say what a valid input is.")
        lines += [
            f"  {name}: {{choices: [{print_value(choices)}]}}"
            for name, choices in placeholders.items()
        ]
    return "\n".join(lines) + "\n"


def _unlike_wheel(checkout: Checkout, files: dict[str, str]) -> tuple[str, ...]:
    include = find_paddle_install().include
    headers = {header for text in files.values() for header in includes_of(text)}
    return tuple(
        header
        for header in sorted(headers)
        if checkout.has(header) and header.removeprefix(f"{PHI}/") not in files
        if not (include / header).is_file()
        or (include / header).read_bytes() != (checkout.root / header).read_bytes()
    )


def _write(folder: Path, files: dict[str, str]) -> None:
    existed = folder.exists()
    try:
        for name, text in files.items():
            write_if_changed(folder / name, text)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if existed:
            folder.mkdir(exist_ok=True)
        raise
