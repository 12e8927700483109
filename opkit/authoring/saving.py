"""Saving op.yaml, and carrying the folder's sources over to it. No function body is touched."""

import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from opkit.authoring.custom_saving import custom_sources
from opkit.authoring.journal import Journal
from opkit.authoring.saved_text import SavedText
from opkit.authoring.set_aside import SET_ASIDE, EditedOp, split_unused, unused_name
from opkit.base.errors import OpkitError
from opkit.base.files import CPP_SUFFIXES
from opkit.base.messages import Message
from opkit.base.writing import write_together
from opkit.emit import rewrite, sources
from opkit.emit.rewrite_references import update_references
from opkit.source.registrations import registers
from opkit.spec.bounds import refuse_oversized
from opkit.spec.document import print_spec
from opkit.spec.folder import INFER_META, REFERENCE, OpFolder, kernel_file
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import SPEC, Backend


@dataclass(frozen=True)
class _FileText:
    text: str
    origin: str | None = None
    """The name that the file had before this save, if it was there."""


_FileTexts = dict[str, _FileText]


def save_spec(
    path: Path, spec: OpSpec, *, gpu: bool | None = None, reference: str | None = None
) -> list[str]:
    """Write op.yaml and bring the sources into line with it. Return the files that changed.

    `gpu` says whether the op is to have GPU kernels. By default it has them if it had. The files
    returned include any unedited skeleton that the op no longer needs, and that was removed. A
    `reference` stands in place of the skeleton of reference.py, and never of a file that is there.
    """
    if gpu and not spec.compiled_entries:
        raise OpkitError(
            Message("{op} has no kernels of its own, so it can have none for a GPU.", op=spec.name)
        )
    old = EditedOp.open(path) if (path / SPEC).is_file() else None
    names = [*OpFolder(path, spec).native_files(), REFERENCE, SPEC]
    saved = {name: SavedText.read(path / name) for name in names if (path / name).is_file()}
    before = {name: _FileText(each.text, name) for name, each in saved.items()}
    had_gpu = any(name.endswith(".cu") for name in before)
    gpu = had_gpu if gpu is None else gpu

    new = old.saved_as(spec) if old else EditedOp.of(spec)
    if spec.is_custom:
        after = _carried_over_custom(before, old.spec if old else None, spec, gpu)
    else:
        after = _carried_over(before, old, new, gpu) if old else dict(before)
    if reference:
        after.setdefault(REFERENCE, _FileText(reference))
    _add_skeletons(after, before, old.spec if old else None, spec)
    if gpu and not spec.is_custom:
        # A gradient that was left to the CPU stays so.
        pairs = rewrite.kernel_pairs(old.spec, spec) if old and had_gpu else []
        kept = {entry.kernel.name for _, entry in pairs if entry.kernel}
        _add_kernels(after, spec, "GPU", kept)
    if old:
        after[SPEC] = _FileText(print_spec(spec, before[SPEC].text), SPEC)
    else:
        after[SPEC] = _FileText(print_spec(spec))
    refuse_oversized(after[SPEC].text, SPEC)
    return _write(path, saved, after, new.set_aside_text)


def _write(
    path: Path, saved: dict[str, SavedText], files: _FileTexts, set_aside: str | None
) -> list[str]:
    contents = {
        path / name: saved[file.origin].saving(file.text) if file.origin else file.text
        for name, file in files.items()
    }
    if set_aside:
        contents[path / SET_ASIDE] = set_aside
    written = write_together(contents)
    # A file goes only now that its replacement is there.
    for name in saved.keys() - files.keys():
        (path / name).unlink()
    if not set_aside:
        (path / SET_ASIDE).unlink(missing_ok=True)
    _update_journal(path, saved, files)
    removed = saved.keys() - files.keys() - {file.origin for file in files.values()}
    return [name for name in files if path / name in written] + sorted(removed)


def _update_journal(path: Path, saved: dict[str, SavedText], files: _FileTexts) -> None:
    """Carry each file's record over to its new name and text, if any cell has written here."""
    journal = Journal.read(path)
    if not journal.files and not journal.unsorted:
        return
    moved = {}
    for name, file in files.items():
        if file.origin is None:
            continue
        before = saved[file.origin].text
        journal.record_of(file.origin, before)
        record = moved[name] = journal.files.pop(file.origin)
        if file.origin not in (name, *record.former_names):
            record.former_names.append(file.origin)
        # What the form changes in op.yaml is the user's own edit, which no cell has.
        if name != SPEC:
            record.follow(before, file.text)
    journal.files |= moved
    journal.write(path)


def _kernel_of(name: str) -> str | None:
    """Return the kernel that a file is named after, if any."""
    match = re.fullmatch(r"(\w+?)_kernel(?:_impl)?\.(?:cc|cu|h)", PurePosixPath(name).name)
    return match[1] if match else None


def _carried_over(files: _FileTexts, old: EditedOp, new: EditedOp, gpu: bool) -> _FileTexts:
    """Rewrite and rename each file, and set it aside or bring it back as the op now needs."""
    renamed = {
        before.kernel.name: after.kernel.name
        for before, after in rewrite.kernel_pairs(old.whole, new.whole)
        if before.kernel and after.kernel
    }
    old_skeletons, skeletons = sources.skeletons(old.spec), sources.skeletons(new.spec)
    # For each file in use, its texts: the one in use has no number, and unused ones have theirs.
    versions: dict[str, list[tuple[int | None, _FileText]]] = {}
    unwanted = set()
    for origin, file in files.items():
        name, number = split_unused(origin)
        kernel = _kernel_of(name) or ""
        if kernel in renamed:
            name = name.replace(f"{kernel}_kernel", f"{renamed[kernel]}_kernel")
            if number is None and name != origin and name in files:
                raise OpkitError(
                    Message(
                        "Renaming would overwrite {name}. Move that file away first.", name=name
                    )
                )
        is_wanted = _is_wanted(origin, file.text, renamed.get(kernel), old, new, gpu)
        if not is_wanted:
            unwanted.add(name)
        if old_skeletons.get(origin) != file.text:
            text = _updated(origin, file.text, old.whole, new.whole)
            if number is not None and is_wanted:
                text = rewrite.fit_to(text, new.spec)
            versions.setdefault(name, []).append((number, replace(file, text=text)))
        elif is_wanted and name in skeletons:
            versions.setdefault(name, []).append((None, replace(file, text=skeletons[name])))
    carried: _FileTexts = {}
    for name, found in versions.items():
        carried |= _placed(name, found, is_wanted=name not in unwanted)
    return carried


def _carried_over_custom(
    files: _FileTexts, old: OpSpec | None, new: OpSpec, gpu: bool
) -> _FileTexts:
    cpp = {name: file.text for name, file in files.items() if name.endswith(CPP_SUFFIXES)}
    carried = {name: file for name, file in files.items() if name not in cpp}
    if old and (reference := files.get(REFERENCE)):
        carried[REFERENCE] = replace(reference, text=update_references(reference.text, old, new))
    for name, text in custom_sources(cpp, old, new, gpu=gpu).items():
        carried[name] = _FileText(text, name if name in files else None)
    return carried


def _is_wanted(
    origin: str, text: str, new_kernel: str | None, old: EditedOp, new: EditedOp, gpu: bool
) -> bool:
    """Return whether a file is to be in use. `new_kernel` is what becomes of its kernel, if any."""
    name, number = split_unused(origin)
    kernel, kernels = _kernel_of(name), new.spec.kernel_entries
    if name.endswith(".cu") and not gpu:
        return False
    if kernel in old.whole.kernel_entries:
        return new_kernel in kernels
    if number is None or kernel in kernels:
        return True
    # Of other unused files, only the GPU's helpers come back. A kernel of another name does not.
    return name.endswith(".cu") and not (kernel and registers(name, text, kernel, "GPU"))


def _placed(
    name: str, versions: list[tuple[int | None, _FileText]], *, is_wanted: bool
) -> _FileTexts:
    """Name the versions of one file. The newest is in use if the file is wanted."""
    unused = {number: file for number, file in versions if number is not None}
    used = next((file for number, file in versions if number is None), None)
    if is_wanted and used is None:
        used = unused.pop(max(unused))
    elif not is_wanted and used is not None:
        unused[max(unused, default=-1) + 1] = used
        used = None
    placed = {unused_name(name, number): file for number, file in unused.items()}
    if used:
        placed[name] = used
    return placed


def _updated(name: str, text: str, old: OpSpec, new: OpSpec) -> str:
    if name == REFERENCE:
        return update_references(text, old, new)
    if split_unused(name)[0].endswith(CPP_SUFFIXES):
        return rewrite.update_cpp(text, old, new)
    return text


def _add_kernels(files: _FileTexts, spec: OpSpec, backend: Backend, leave_out: set[str]) -> None:
    """Add a skeleton for each kernel that no file registers."""
    for kernel in spec.kernel_entries:
        is_there = any(registers(name, file.text, kernel, backend) for name, file in files.items())
        if not is_there and kernel not in leave_out:
            name = kernel_file(kernel, backend)
            files.setdefault(name, _FileText(sources.skeletons(spec)[name]))


def _add_skeletons(files: _FileTexts, before: _FileTexts, old: OpSpec | None, spec: OpSpec) -> None:
    skeletons = sources.skeletons(spec)
    files.setdefault(REFERENCE, _FileText(skeletons[REFERENCE]))
    if spec.is_custom:
        return
    _add_kernels(files, spec, "CPU", set())
    # A function that op.yaml already named and the folder did not define is the wheel's.
    named = {entry.infer_meta.func for entry in (old.entries if old else ()) if entry.infer_meta}
    own_text = before[INFER_META].text if INFER_META in before else ""
    for entry in sources.own_infer_meta_entries(spec):
        assert entry.infer_meta
        if entry.infer_meta.func not in named or entry.infer_meta.func in own_text:
            file = files.get(INFER_META, _FileText(skeletons[INFER_META]))
            files[INFER_META] = replace(file, text=rewrite.add_infer_meta(file.text, entry))
