"""Comparing a call of `Op.new(..., exist_ok=True)` with the op that is already in its folder.

The op is left as it is, since it may hold the user's work. An argument that was changed in the call
would then do nothing, so the user is told. One that differs only because the op was edited since is
no news, and the journal tells the two apart.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from opkit.authoring.journal import Journal
from opkit.errors import OpkitError
from opkit.spec.draft import Draft
from opkit.spec.folder import OpFolder


def remember_arguments(path: Path, draft: Draft, *, gpu: bool) -> None:
    journal = Journal.read(path)
    journal.made_with = {key: repr(value) for key, value in _arguments(draft, gpu).items()}
    journal.write(path)


def explain_differences(path: Path, draft: Draft, *, gpu: bool) -> str | None:
    """Return what the call asks for in vain, and what to do. Raise if it names another built-in."""
    try:
        folder = OpFolder.open(path)
    except OpkitError:
        return None  # Whatever is done with the op next says what is wrong with its op.yaml.
    if draft.builtin and draft.builtin != folder.spec.builtin:
        raise OpkitError(
            f"{path} already holds {folder.spec.builtin or folder.spec.name}, and not "
            f"{draft.builtin}. Give another folder, such as {path.with_name(draft.name)}, or "
            "delete this one to start again."
        )
    given = _arguments(draft, gpu)
    earlier = Journal.read(path).made_with or _defaults(path, draft)
    changed = [key for key, value in given.items() if repr(value) != earlier.get(key)]
    present = _arguments(Draft.from_spec(folder.spec), folder.has_gpu_kernels)
    try:
        wanted = _arguments(Draft.from_spec(draft.with_placeholders().to_spec()), gpu)
    except OpkitError:
        wanted = given
    differing = [key for key in changed if wanted[key] != present[key]]
    if not differing:
        return None
    lines = [f"{path} already exists and was left as it is, although this call differs from it:"]
    lines += [f"  {key} is {present[key]!r} there, and {wanted[key]!r} here" for key in differing]
    if folder.spec.builtin != draft.builtin or "invoke" in differing:
        lines.append("Give another folder, or delete this one to start again.")
    else:
        call = ", ".join(f"{key}={wanted[key]!r}" for key in differing)
        lines.append(f"To change the op and keep its code, use the form, or call .edit({call}).")
        lines.append("To make another op, give another folder.")
    return "\n".join(lines)


def _arguments(draft: Draft, gpu: bool) -> dict[str, Any]:
    return asdict(draft) | {"gpu": gpu}


def _defaults(path: Path, draft: Draft) -> dict[str, str]:
    """With no record of how the folder was made, an argument that is left out asks for nothing."""
    name = draft.builtin.rpartition(".")[2] if draft.builtin else path.name.replace("-", "_")
    return {key: repr(value) for key, value in _arguments(Draft(name=name, args=""), False).items()}
