"""Comparing a call of `Op.new(..., exist_ok=True)` with the op that is already in its folder.

The op is left as it is, since it may hold the user's work. An argument that was changed in the call
would then do nothing, so the user is told. One that differs only because the op was edited since is
no news, and the journal tells the two apart.
"""

import contextlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from opkit.authoring.journal import Journal
from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines, message_of
from opkit.spec.draft import Draft, default_name
from opkit.spec.folder import OpFolder
from opkit.spec.problems import SpecError


def remember_arguments(path: Path, draft: Draft, *, gpu: bool) -> None:
    """Record the call that made the folder, for a later call to be compared with."""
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
            Message(
                "{path} already holds {present}, and not {wanted}. Give another folder, such as "
                "{example}, or delete this one to start again.",
                path=path,
                present=folder.spec.builtin or folder.spec.name,
                wanted=draft.builtin,
                example=path.with_name(draft.name),
            )
        )
    given, journal = _arguments(draft, gpu), Journal.read(path)
    earlier = journal.made_with or _defaults(path, draft)
    changed = [key for key, value in given.items() if repr(value) != earlier.get(key)]
    if not changed:
        return None
    try:
        wanted = _arguments(Draft.from_spec(draft.with_placeholders().to_spec()), gpu)
    except SpecError as error:
        return lines(
            Message(
                "{path} already exists and was left as it is. This call would make no op:",
                path=path,
            ),
            message_of(error),
        )
    present = _arguments(Draft.from_spec(folder.spec), folder.has_gpu_kernels)
    differing = [key for key in changed if wanted[key] != present[key]]
    if agreeing := {key: repr(given[key]) for key in changed if key not in differing}:
        # The op has followed the call, so changing the call back is news again.
        journal.made_with = earlier | agreeing
        with contextlib.suppress(OpkitError):  # A folder that is read-only can still be opened.
            journal.write(path)
    if not differing:
        return None
    heading = Message(
        "{path} already exists and was left as it is, although this call differs from it:",
        path=path,
    )
    differences = [
        Message(
            "  {key} is {present!r} there, and {wanted!r} here",
            key=key,
            present=present[key],
            wanted=wanted[key],
        )
        for key in differing
    ]
    if folder.spec.builtin != draft.builtin or "invoke" in differing:
        remedy = Message("Give another folder, or delete this one to start again.")
    else:
        # `edit` keeps the cases of an argument that it is not told of.
        wanted["cases"] = {name: {} for name in present["cases"]} | wanted["cases"]
        call = ", ".join(f"{key}={wanted[key]!r}" for key in differing)
        remedy = lines(
            Message(
                "To change the op and keep its code, use the form, or call .edit({call}).",
                call=call,
            ),
            Message("To make another op, give another folder."),
        )
    return lines(heading, *differences, remedy)


def _arguments(draft: Draft, gpu: bool) -> dict[str, Any]:
    cases = {name: domain for name, domain in draft.cases.items() if domain}
    return asdict(draft) | {"cases": cases, "gpu": gpu}


def _defaults(path: Path, draft: Draft) -> dict[str, str]:
    """Return the arguments of a call that asks for nothing, for a folder with no record."""
    bare = Draft(name=default_name(path.name, draft.builtin), args="")
    return {key: repr(value) for key, value in _arguments(bare, False).items()}
