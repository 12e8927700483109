"""What of an op is left out or comes from the wheel, and when that is why it does not build."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from opkit.base.errors import BuildError, UnsupportedError
from opkit.base.messages import Message, lines, listed, sentences
from opkit.build.custom_sources import is_compiled_whole
from opkit.build.error_summary import Diagnostic
from opkit.build.platform import Platform
from opkit.build.symbols import symbols_of
from opkit.source.includes import quoted_headers
from opkit.source.reach import blocks_of, reached_blocks
from opkit.spec.folder import INFER_META
from opkit.spec.op_spec import OpSpec
from opkit.spec.origin import Origin, kernels_without_cpu
from opkit.spec.original import edited_lines
from opkit.spec.sources import OpSources

_HELPER = re.compile(r"\bphi::(funcs::(?:\w+::)*\w+|\w+Kernel|\w+InferMeta\w*)[<(]")
_KERNELS = "paddle/phi/kernels/"


def from_wheel(sources: OpSources, library: Path) -> list[str]:
    """Return the kernels and helpers that the library calls and lacks, then helpers' headers."""
    symbols = symbols_of([library], "undefined", demangled=True)
    names = {found[1] for symbol in symbols if (found := _HELPER.search(symbol))}
    helper_headers = {
        header.removeprefix(_KERNELS)
        for text in sources.texts.values()
        for header in quoted_headers(text)
        if header.startswith(f"{_KERNELS}funcs/")
    }
    borrowed = [name for name in helper_headers if f"kernels/{name}" not in sources.files]
    return sorted(names) + sorted(borrowed)


def parts_left_out(spec: OpSpec, sources: OpSources) -> list[Message]:
    """Return each thing that op.yaml or the folder has, and that a pass says nothing about."""
    entries = spec.compiled_entries
    variants = [each for entry in entries if entry.kernel for each in entry.kernel.func]
    reasons = [
        Message("{kernel} is sparse or SelectedRows", kernel=each)
        for each in variants
        if not each.is_dense
    ]
    reasons += [Message("{op} is beyond second order", op=entry.name) for entry in entries[3:]]
    reasons += [
        Message("{kernel} has no CPU kernel", kernel=name) for name in kernels_without_cpu(sources)
    ]
    if origin := Origin.of_sources(sources):
        reasons += [
            Message("{op} was left in the checkout: {reason}", op=name, reason=reason)
            for name, reason in origin.left_behind.items()
        ]
    if spec.setup.absent_headers:
        reasons.append(
            Message(
                "code that {op} does not use is not compiled, as it may need {headers}",
                op=spec.name,
                headers=listed(spec.setup.absent_headers),
            )
        )
    elif spec.is_custom and not is_compiled_whole(spec, sources):
        reasons.append(Message("code that {op} does not use is not compiled", op=spec.name))
    reasons += _unused_edits(spec, sources)
    reasons += [
        Message("{file} needs cuDNN, which no target has", file=name)
        for name in sources.cudnn_files
    ]
    return reasons


def _unused_edits(spec: OpSpec, sources: OpSources) -> Iterator[Message]:
    """Yield the edited definitions that none of an adopted op's kernels leads to."""
    edited = {name: at for name, at in edited_lines(sources).items() if name != INFER_META}
    reached = reached_blocks(sources.texts, spec.kernel_entries) if edited else []
    used = {name for block in reached for name in block.uses}
    for file, changed in edited.items():
        text = sources.texts[file]
        for block in blocks_of(file, text):
            is_edited = not changed.isdisjoint(range(block.line, block.last_line + 1))
            if is_edited and block.has_body and block.names and used.isdisjoint(block.names):
                yield Message(
                    "{place}: you have edited {name}, which {op} does not use",
                    place=sources.locate(file, block.line).title,
                    name=min(block.names),
                    op=spec.name,
                )


def blame(
    found: Sequence[Diagnostic],
    sources: OpSources,
    platform: Platform,
    *,
    is_undefined: bool = False,
    original_fails: Callable[[], bool] = lambda: False,
) -> BuildError | UnsupportedError:
    """Return the error for a failed build. One in unedited upstream source is not the user's.

    `is_undefined` says that the library compiled, and needs a symbol that nothing defines.
    `original_fails` builds the op as it was adopted, and says whether that fails too.
    """
    message = lines(*(each.text for each in found))
    if sources.origin is None:
        return BuildError(message)
    origin = Origin.of_file(sources.origin)
    edited = {
        name
        for name, content in sources.files.items()
        if name not in origin.files or not origin.files[name].is_unchanged(content)
    }
    named = {name for each in found for name in each.files}
    is_own_mistake = bool(named & edited or (edited and not named and not is_undefined))
    is_unbuildable_gpu = False
    if platform.backend == "GPU":
        changed = edited_lines(sources)
        is_at_edit = any(
            each.line in changed.get(each.files[0], ()) for each in found if each.files
        )
        is_gpu_unedited = not is_own_mistake and all(name.endswith(".cc") for name in edited)
        is_unbuildable_gpu = is_gpu_unedited or (not is_at_edit and original_fails())
    if is_own_mistake and not is_unbuildable_gpu:
        return BuildError(message)

    version = platform.toolchain.paddle.version
    remedy = Message("Adopt from a checkout nearer to that release.")
    helpers = [path.removeprefix(_KERNELS) for path in origin.unlike_wheel if "/funcs/" in path]
    if helpers:
        remedy = Message(
            "Adopt from a checkout nearer to that release, or `--with` a helper that differs: "
            "{helpers}.",
            helpers=listed(helpers),
        )
    if is_unbuildable_gpu:
        # That must not stand in the way of mending the CPU kernel.
        reason = Message(
            "the unedited GPU kernels do not build: the checkout, at {revision}, is older or newer "
            "than the wheel, Paddle {version}, and its kernels were written for other headers and "
            "libraries.",
            revision=origin.revision,
            version=version,
        )
        return UnsupportedError(lines(sentences(reason, remedy), message))
    if edited:
        lead = Message("This may not be your edit.")
    else:
        lead = Message("No source was edited since it was adopted.")
    reason = Message(
        "The checkout, at {revision}, is older or newer than the wheel, Paddle {version}, and its "
        "kernels were written for other headers and libraries.",
        revision=origin.revision,
        version=version,
    )
    return BuildError(lines(message, sentences(lead, reason, remedy)))
