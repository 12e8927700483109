"""Building an op without the kernels that a GPU target cannot build, so that the rest still run."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from opkit.base.errors import UnsupportedError
from opkit.build.staging import own_file
from opkit.source.reach import registered_kernels, without_other_kernels
from opkit.spec.op_spec import OpSpec
from opkit.spec.sources import OpSources


class UnbuildableError(UnsupportedError):
    """Some files do not compile for a target, through no fault of the op's."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output
        """What ninja printed."""


@dataclass(frozen=True)
class Omission:
    files: frozenset[str]
    """The files that are not compiled."""
    kernels: frozenset[str]
    """The op's kernels that are not registered."""
    reason: str

    def applied_to(self, files: Mapping[str, bytes], kernels: Collection[str]) -> dict[str, bytes]:
        """Return the files without the omitted registrations. `kernels` are all of the op's."""
        texts = {name: content.decode(errors="replace") for name, content in files.items()}
        slimmed = without_other_kernels(texts, set(kernels) - self.kernels)
        return {**files, **{name: text.encode() for name, text in slimmed.items()}}


def omission_for(spec: OpSpec, sources: OpSources, error: UnbuildableError) -> Omission | None:
    """Return what to leave out after this error, or None if it lies in the forward kernel."""
    failed = failed_files(error.output, sources)
    if not failed or spec.forward.kernel is None:
        return None
    forward = spec.forward.kernel.name
    files, kernels = set(), set()
    for name in failed:
        registered = registered_kernels(name, sources.texts[name]) & spec.kernel_entries.keys()
        if registered == {forward}:
            return None
        # A kernel is a template, so most of its errors go once nothing registers it.
        kernels |= registered - {forward}
        if forward not in registered:
            files.add(name)
    return Omission(frozenset(files), frozenset(kernels), error.args[0])


def failed_files(output: str, sources: OpSources) -> list[str]:
    """Return the op's files whose compilation ninja reports as failed."""
    units = re.findall(r"^FAILED: (?:\[code=\d+\] )?objects/(.+)\.o ?$", output, re.MULTILINE)
    return [name for unit in units if (name := own_file(sources, unit))]
