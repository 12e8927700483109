"""Writing into an op folder. Nothing that the user wrote is ever lost."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from opkit.emit import rewrite, sources
from opkit.emit.cpp_source import registers
from opkit.emit.signatures import Signature, kernel_signature
from opkit.errors import OpkitError
from opkit.files import digest, read_source, read_text, write_if_changed, write_together
from opkit.spec.bounds import refuse_oversized
from opkit.spec.document import print_spec
from opkit.spec.folder import INFER_META, REFERENCE, SPEC, Backend, OpFolder, kernel_file
from opkit.spec.op_spec import OpSpec

BACKUPS = ".replaced"
_HISTORY = f"{BACKUPS}/cells"
_HISTORY_FILES = 100
_JOURNAL = ".written"
_JOURNAL_LINES = 1000
_BOM = "\ufeff"
_PARKED = ".unused"
"""Added to the name of a file whose kernel the op no longer has, so that it is not compiled."""

Files = dict[str, str]


@dataclass(frozen=True)
class Written:
    file: Path
    backup: Path | None = None
    is_kept: bool = False
    """Whether the file was left as someone had edited it."""


class _Journal:
    """Digests of what cells have written into a folder."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / _JOURNAL
        self._digests = read_source(self._file).split() if self._file.is_file() else []

    def has(self, *texts: str) -> bool:
        return digest(*texts) in self._digests

    def add(self, *texts: str) -> None:
        if not self.has(*texts):
            self._digests = [*self._digests, digest(*texts)][-_JOURNAL_LINES:]
            write_if_changed(self._file, "".join(f"{each}\n" for each in self._digests))


def write_source(
    folder: Path, name: str, text: str, *, cell: str | None = None, force: bool = False
) -> Written:
    """A copy is kept of the text that this replaces: for good, if no cell wrote it.

    `cell` is what `text` was made of. One that has been run before leaves such text in place,
    unless it is forced.
    """
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts or not relative.name:
        raise OpkitError(f"{name!r} is not inside the op folder. Give a path such as {REFERENCE}.")
    file, backup, journal = folder / relative, None, _Journal(folder)
    previous = read_source(file) if file.is_file() else text
    if previous != text and journal.has(previous):
        _keep_for_a_while(keep_copy(folder / _HISTORY, file, previous))
    elif previous != text and previous != _skeleton(folder, name):
        if cell is not None and not force and journal.has(name, cell):
            return Written(file, is_kept=True)
        backup = keep_copy(folder / BACKUPS, file, previous)
    write_if_changed(file, text)
    if cell is not None:
        journal.add(text)
        journal.add(name, cell)
    return Written(file, backup)


def keep_copy(directory: Path, file: Path, text: str) -> Path:
    """Of what `file` held, under a name that no other text has."""
    copy = directory / f"{file.stem}.{digest(text)[:8]}{file.suffix}"
    write_if_changed(copy, text)
    return copy


def _keep_for_a_while(copy: Path) -> None:
    """The cell that wrote it may since have been changed or deleted."""
    copy.touch()
    by_age = sorted(copy.parent.iterdir(), key=lambda file: file.stat().st_mtime_ns)
    for old in by_age[:-_HISTORY_FILES]:
        old.unlink(missing_ok=True)


def _skeleton(folder: Path, name: str) -> str | None:
    try:
        return sources.skeletons(OpFolder.open(folder).spec).get(name)
    except OpkitError:
        return None  # A cell may be what mends op.yaml.


def with_body(folder: Path, name: str, function: str, body: str) -> tuple[str, int]:
    """The file's text with another body for `function`, and the line at which that begins."""
    file = folder / name
    replaced = rewrite.replace_body(read_source(file) if file.is_file() else "", function, body)
    if replaced is None:
        raise OpkitError(f"{file} does not define {function}. Write the whole file first.")
    return replaced


def save_spec(path: Path, spec: OpSpec, *, gpu: bool | None = None) -> list[str]:
    """Write op.yaml and bring the sources into line with it. Gives the files that changed.

    `gpu` says whether the op is to have GPU kernels. By default it has them if it had.
    """
    if gpu and not spec.has_kernels:
        raise OpkitError(f"{spec.name} has no kernels of its own, so it can have none for a GPU.")
    old = OpFolder.open(path).spec if (path / SPEC).is_file() else None
    names = [*OpFolder(path, spec).native_files(), *[REFERENCE] * (path / REFERENCE).is_file()]
    before = {name: read_source(path / name) for name in names}
    had_gpu = any(name.endswith(".cu") for name in before)
    gpu = had_gpu if gpu is None else gpu
    after = _carried_over(before, old, spec, gpu) if old else dict(before)
    _add_skeletons(after, before, old, spec)
    if gpu:
        # A gradient that was left to the CPU stays so.
        pairs = rewrite.kernel_pairs(old, spec) if old and had_gpu else []
        kept = {new.kernel.name for _, new in pairs if new.kernel}
        _add_kernels(after, spec, "GPU", sources.kernel_entries(spec).keys() - kept)
    after[SPEC] = _spec_text(path / SPEC, spec) if old else print_spec(spec)
    refuse_oversized(after[SPEC], SPEC)
    written = write_together({path / name: text for name, text in after.items()})
    changed = [name for name in after if path / name in written]
    for name in before.keys() - after.keys():  # Only now that its replacement is there.
        (path / name).unlink()
    journal = _Journal(path)
    for name in changed:
        if name in before and journal.has(before[name]):
            journal.add(after[name])
    return changed


def _spec_text(file: Path, spec: OpSpec) -> str:
    """With the line ends and any byte order mark that the file has."""
    saved, text = read_source(file), print_spec(spec, read_text(file))
    text = text.replace("\n", "\r\n") if "\r\n" in saved else text
    return _BOM * saved.startswith(_BOM) + text


def _kernel_of(name: str) -> str | None:
    match = re.fullmatch(r"(\w+?)_kernel(?:_impl)?\.(?:cc|cu|h)", PurePosixPath(name).name)
    return match[1] if match else None


def _carried_over(files: Files, old: OpSpec, new: OpSpec, gpu: bool) -> Files:
    untouched = sources.skeletons(old)
    renamed = {
        before.kernel.name: after.kernel.name
        for before, after in rewrite.kernel_pairs(old, new)
        if before.kernel and after.kernel
    }
    gone = sources.kernel_entries(old).keys() - renamed.keys()
    carried: Files = {}
    for name, text in files.items():
        kernel = _kernel_of(name)
        if untouched.get(name) == text:
            continue
        if name == REFERENCE:
            text = rewrite.update_references(text, old, new)
        elif kernel in gone or (name.endswith(".cu") and not gpu):
            parked = (name + _PARKED + (str(n) if n else "") for n in itertools.count())
            name = next(each for each in parked if each not in files)
        elif name.endswith((".cc", ".cu", ".h")):
            text = rewrite.update_cpp(text, old, new)
            if kernel in renamed and renamed[kernel] != kernel:
                name = name.replace(f"{kernel}_kernel", f"{renamed[kernel]}_kernel")
                if name in files:
                    raise OpkitError(f"Renaming would overwrite {name}. Move that file away first.")
        carried[name] = text
    _restore_parked(carried, new, gpu)
    return carried


def _restore_parked(files: Files, spec: OpSpec, gpu: bool) -> None:
    entries = sources.kernel_entries(spec)
    for name in [name for name in files if name.endswith(_PARKED)]:
        restored = name.removesuffix(_PARKED)
        if restored in files or (restored.endswith(".cu") and not gpu):
            continue
        if entry := entries.get(_kernel_of(restored) or ""):
            signature = kernel_signature(entry)
            unknown = Signature(signature.function, ())
            files[restored] = rewrite.update_function(files.pop(name), unknown, signature)
        elif restored.endswith(".cu") and not _kernel_of(restored):
            files[restored] = files.pop(name)


def _add_kernels(files: Files, spec: OpSpec, backend: Backend, kernels: Iterable[str]) -> None:
    """A skeleton for each that no file registers."""
    for kernel in kernels:
        if not any(registers(name, text, kernel, backend) for name, text in files.items()):
            name = kernel_file(kernel, backend)
            files.setdefault(name, sources.skeletons(spec)[name])


def _add_skeletons(files: Files, before: Files, old: OpSpec | None, spec: OpSpec) -> None:
    skeletons = sources.skeletons(spec)
    files.setdefault(REFERENCE, skeletons[REFERENCE])
    _add_kernels(files, spec, "CPU", sources.kernel_entries(spec))
    # A function that op.yaml already named and the folder did not define is the wheel's.
    named = {entry.infer_meta.func for entry in (old.entries if old else ()) if entry.infer_meta}
    for entry in sources.own_infer_meta_entries(spec):
        assert entry.infer_meta
        if entry.infer_meta.func not in named or entry.infer_meta.func in before.get(
            INFER_META, ""
        ):
            files[INFER_META] = rewrite.add_infer_meta(
                files.get(INFER_META, skeletons[INFER_META]), entry
            )
