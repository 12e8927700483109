"""An adopted op as it was before any edit: origin.zip in its folder.

It is an archive so that nobody edits the wrong copy. A folder that was adopted without one still
has its original where the checkout has not changed, since origin.json has the digests.
"""

import io
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from opkit.base.files import decode_text
from opkit.source.spans import changed_lines
from opkit.spec.document import parse_spec
from opkit.spec.op_spec import OpSpec
from opkit.spec.origin import ORIGINAL, Origin
from opkit.spec.sources import SPEC, OpSources


def packed(files: Mapping[str, str]) -> bytes:
    """Return the archive of these files. The same files always give the same bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, text in sorted(files.items()):
            data = text.encode(errors="surrogateescape")
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def original_op(spec: OpSpec, sources: OpSources) -> tuple[OpSpec, OpSources] | None:
    """Return the op as it was adopted, or None if that is not known.

    Unless its arguments have changed, it has today's idea of which inputs are valid.
    """
    files = _original_files(sources)
    if files is None:
        return None
    location = sources.location / ORIGINAL
    if text := _unpacked(sources).get(SPEC):
        adopted = parse_spec(decode_text(text, location), str(location))
        if takes_same_arguments(adopted, spec):
            old = adopted.to_dict()
            dtypes = [name for name in spec.dtypes if name in adopted.dtypes] or old["dtypes"]
            entries = {"forward": old["forward"], "backward": old.get("backward", [])}
            adopted = OpSpec.parse(spec.to_dict() | entries | {"dtypes": dtypes})
        spec = adopted
    return spec, replace(sources, location=location, files=files, cells=())


def takes_same_arguments(left: OpSpec, right: OpSpec) -> bool:
    def interface(spec: OpSpec) -> object:
        args = [(arg.name, arg.type) for arg in spec.forward.args]
        return args, spec.forward.visible_outputs, spec.forward.optional

    return interface(left) == interface(right)


def edited_lines(sources: OpSources) -> dict[str, set[int]]:
    """Return the lines that are new or changed since adoption, for each file that has changed."""
    original = _original_files(sources)
    if original is None:
        return {}
    edited = {}
    for name, content in sources.files.items():
        # Spacing is the formatter's business, and line ends are the editor's.
        old, new = (
            [b"".join(line.split()) for line in each.split(b"\n")]
            for each in (original.get(name, b""), content)
        )
        if old != new:
            edited[name] = changed_lines(old, new)
    return edited


def _original_files(sources: OpSources) -> dict[str, bytes] | None:
    origin = Origin.of_sources(sources)
    if origin is None:
        return None
    archived, files = _unpacked(sources), {}
    for name, piece in origin.files.items():
        candidates = [sources.files.get(name, b""), archived.get(name, b"")]
        if not any(map(piece.is_unchanged, candidates)):
            with suppress(OSError):
                candidates.append(Path(origin.checkout, piece.path).read_bytes())
        content = next(filter(piece.is_unchanged, candidates), None)
        if content is None:
            return None
        files[name] = content
    return files


def _unpacked(sources: OpSources) -> dict[str, bytes]:
    """Return the archive's files. One that is absent or damaged has none."""
    if sources.original:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(sources.original)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    return {}
