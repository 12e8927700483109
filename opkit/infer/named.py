"""Checking an installed API by its name, and writing the folder that such a check uses."""

import os
from dataclasses import replace
from pathlib import Path

from opkit.base import cache
from opkit.base.errors import OpkitError
from opkit.base.files import digest
from opkit.base.messages import Message, sentences
from opkit.base.results import Progress, ignore_progress
from opkit.base.writing import write_together
from opkit.build.paddle_install import find_paddle_install
from opkit.check.folder import check_folder
from opkit.check.options import CheckOptions
from opkit.check.results import CheckedOp
from opkit.infer.apis import ApiFolder, folder_for_api
from opkit.spec.folder import REFERENCE, OpFolder
from opkit.spec.sources import SPEC


def check_named(api: str, options: CheckOptions, progress: Progress = ignore_progress) -> CheckedOp:
    """If the API cannot be described, write a folder to start from here, and raise `OpkitError`."""
    progress(Message("working out what it takes"))
    described = folder_for_api(find_paddle_install(), api)
    if not described.why_undescribed:
        return check_described(described, options, progress)
    folder = Path(_folder_name(api))
    if os.path.lexists(folder) or not os.access(".", os.W_OK):
        remedy = Message("For a folder to start from, run: opkit new DIR --builtin {api}", api=api)
        raise OpkitError(sentences(_cannot_describe(described), remedy))
    _write(described, folder)
    raise _to_be_completed(described, folder)


def check_described(
    described: ApiFolder, options: CheckOptions, progress: Progress = ignore_progress
) -> CheckedOp:
    folder = cache.lease("apis", digest(*described.files.values()))
    _write(described, folder)
    checked = check_folder(OpFolder.open(folder), options, progress)
    # A reproducer that needs the kit must not lead into the cache, which is this machine's alone.
    cached = f"opkit.Op({str(folder.resolve())!r})"
    made = (
        f'opkit.Op.new("{_folder_name(described.api)}", builtin="{described.api}", exist_ok=True)'
    )
    findings = [replace(f, reproduce=f.reproduce.replace(cached, made)) for f in checked.findings]
    return replace(
        checked, folder=described.api, findings=tuple(findings), assumptions=described.assumptions
    )


def write_folder(api: str, folder: Path) -> None:
    """Raises `OpkitError` if the API cannot be described. The folder is then one to start from."""
    if os.path.lexists(folder / REFERENCE):
        raise OpkitError(
            Message("{file} already exists. Choose another folder.", file=folder / REFERENCE)
        )
    described = folder_for_api(find_paddle_install(), api)
    _write(described, folder)
    if described.why_undescribed:
        raise _to_be_completed(described, folder)


def _folder_name(api: str) -> str:
    return api.replace(".", "_")


def _write(described: ApiFolder, folder: Path) -> None:
    write_together({folder / name: text for name, text in described.files.items()})


def _cannot_describe(described: ApiFolder) -> Message:
    return Message(
        "{api} cannot be checked by its name: {reason}.",
        api=described.api,
        reason=described.why_undescribed,
    )


def _to_be_completed(described: ApiFolder, folder: Path) -> OpkitError:
    remedy = Message(
        "{folder} is a folder to start from. Correct its {spec}, write its {reference}, and run: "
        "opkit check {folder}",
        folder=folder,
        spec=SPEC,
        reference=REFERENCE,
    )
    return OpkitError(sentences(_cannot_describe(described), remedy))
