"""Choosing the files of a checkout that hold an op's own code.

An op is followed from its registrations, name by name. Each name is the op's own, and its files are
taken, or it belongs to Paddle's library of helpers and stays the wheel's. Taking too little leaves
the formula out of the folder. Taking too much makes the build slow, and mixes two versions of the
library. So a name is followed if any of these holds:

- it is in a file that is taken already;
- it is called after the op, as CELUGradFunctor and RemainderRawKernel are;
- few files use it, few include its header, and that header fits the wheel's library;
- a CPU kernel uses it, and the wheel lacks it or has it with parameters that do not fit.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from opkit.base.files import text_or_nothing
from opkit.build.paddle_install import PaddleInstall
from opkit.build.staging import has_stand_in
from opkit.source.includes import find_includes
from opkit.source.overloads import overloads_in
from opkit.source.reach import Block, blocks_of, functions_of
from opkit.spec.sources import Backend
from opkit.upstream.checkout import Checkout

_MOST_USERS = 8
"""Of a helper that is one op's: its header, and both passes of that op and of a few like it."""
_MOST_INCLUDERS = 30
"""funcs/pooling.h reaches about ten source files, and funcs/math_function.h hundreds."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+[dD]?")


class Follower:
    """Follows an op's kernels on one backend."""

    def __init__(
        self, checkout: Checkout, paddle: PaddleInstall, kernels: Sequence[str], backend: Backend
    ) -> None:
        self._checkout = checkout
        self._paddle = paddle
        self._kernels = kernels
        self._backend = backend
        self._taken: list[str] = []
        self._includes: dict[str, list[str]] = {}
        self._seen: set[str] = set()
        self._blocks: dict[str, list[Block]] = defaultdict(list)
        """By name, what the taken files and their headers define or declare."""
        self._titles = {_flat(kernel) for kernel in kernels[:1]}
        """What the op is called, in lower case and without underscores."""

    def files(self) -> list[str]:
        """Return the paths of the op's files, with those that register its kernels first."""
        for kernel in self._kernels:
            for path in self._checkout.registering(kernel, self._backend):
                self._take(path)
        walked = [
            block
            for path in self._taken
            for block in self._blocks_in(path)
            if not block.kernels.isdisjoint(self._kernels)
        ]
        for block in walked[:1]:
            self._titles |= {_flat(name.removesuffix("Kernel")) for name in functions_of(block)}
        # Each file that is taken may show more of a name, so the walk goes on until none is.
        followed: set[tuple[str, int]] = set()
        while True:
            used = {name for block in walked for name in block.uses} & self._blocks.keys()
            states = {(name, len(self._taken_blocks(name))) for name in used} - followed
            if not states:
                self._take_what_others_need()
                return self._taken
            followed |= states
            for name, _ in sorted(states):
                self._follow(name)
                walked += self._taken_blocks(name)

    def _take_what_others_need(self) -> None:
        """Take the headers without which other ops' code in the taken files would not parse.

        That code is never instantiated, but a name after `::` is looked up all the same.
        """
        if self._backend != "CPU":
            return
        code = "".join(block.code for path in self._taken for block in self._blocks_in(path))
        for name in sorted({*re.findall(r"::(\w+)", code)} & self._blocks.keys()):
            headers = [block.file for block in self._blocks[name]]
            if not self._taken_blocks(name) and all(self._wheel_lacks(name, h) for h in headers):
                self._take(headers[0])

    def _taken_blocks(self, name: str) -> list[Block]:
        return [block for block in self._blocks[name] if block.file in self._taken]

    def _follow(self, name: str) -> None:
        """Take the files of a name, if it is the op's own."""
        headers = dict.fromkeys(b.file for b in self._blocks[name] if b.file not in self._taken)
        for header in headers:
            if self._is_own(name, header):
                self._take(header)
        if any(self._only_declares(block, name) for block in self._taken_blocks(name)):
            for path in self._sources_defining(name):
                self._take(path)

    def _only_declares(self, block: Block, name: str) -> bool:
        """Return whether a block of a header leaves a function or a method to a source file."""
        overloads = overloads_in(block.code, name) if block.file.endswith(".h") else []
        return any(each.body_span is None for each in overloads)

    def _is_own(self, name: str, header: str) -> bool:
        if "/funcs/blas/" in header:
            return False  # Its headers fit only each other, and the wheel has the compiled half.
        if self._is_called_after_op(name):
            return True
        if self._backend == "CPU" and self._wheel_differs(name, header):
            return True
        is_of_another_op = header.endswith("_kernel.h")
        return (
            not is_of_another_op
            and len(self._mentioning(name)) <= _MOST_USERS
            and not self._is_library(header)
            and not self._needs_other_library(header)
        )

    def _is_library(self, header: str) -> bool:
        return len(self._sources_including(header)) > _MOST_INCLUDERS

    def _needs_other_library(self, header: str) -> bool:
        """Return whether a header uses a common helper that the wheel has in another form."""
        used = {name for block in self._blocks_in(header) for name in block.uses}
        return self._backend == "CPU" and any(
            block.file != header and self._is_library(block.file)
            for name in used & self._blocks.keys()
            for block in self._blocks[name][:1]
            if self._wheel_differs(name, block.file)
        )

    def _is_called_after_op(self, name: str) -> bool:
        words = [word.lower() for word in _WORD.findall(name)]
        runs = {"".join(words[a:b]) for a in range(len(words)) for b in range(len(words) + 1)}
        return not self._titles.isdisjoint(runs - {""})

    def _wheel_differs(self, name: str, header: str) -> bool:
        if self._wheel_lacks(name, header):
            return True
        offered = overloads_in(text_or_nothing(self._paddle.include / header), name)
        return not all(
            any(other.can_stand_for(own) for other in offered)
            for own in overloads_in(self._texts[header], name)
        )

    def _wheel_lacks(self, name: str, header: str) -> bool:
        theirs = text_or_nothing(self._paddle.include / header)
        return not any(name in block.names for block in blocks_of(header, theirs))

    def _sources_defining(self, name: str) -> Iterator[str]:
        """Yield the sources that define, instantiate or register what a header only declares."""
        for path in self._mentioning(name):
            if path.endswith(".h") or path in self._taken:
                continue
            own = [block for block in self._blocks_in(path) if name in block.names]
            # A file may have a helper of its own under the same name as one in a header.
            includes_it = any(b.file in self._headers_of(path) for b in self._blocks[name])
            is_registered = any(name in functions_of(b) for b in self._blocks_in(path) if b.kernels)
            if is_registered or (own and (includes_it or name.endswith("Kernel"))):
                yield path

    def _take(self, path: str) -> None:
        if path in self._taken:
            return
        self._taken.append(path)
        for each in [path, *self._headers_of(path)]:
            if each not in self._seen:
                self._seen.add(each)
                for block in self._blocks_in(each):
                    for name in block.names:
                        self._blocks[name].append(block)
        stem = PurePosixPath(path).stem
        for header in self._included_by(path):
            place = PurePosixPath(header)
            is_private = place.stem == stem or place.parent.name in ("impl", "cpu", "gpu")
            if is_private:
                self._take(header)

    def _headers_of(self, path: str) -> list[str]:
        """Return the kernels' headers that a file includes, directly or not."""
        found = [path]
        for each in found:
            found += [header for header in self._included_by(each) if header not in found]
        return found[1:]

    def _included_by(self, path: str) -> list[str]:
        if path not in self._includes:
            self._includes[path] = [
                each.header
                for each in find_includes(self._texts[path])
                if each.header in self._texts
                if self._backend == "GPU" or not each.is_for_gpus
            ]
        return self._includes[path]

    def _sources_including(self, header: str) -> list[str]:
        """Return the source files that include a header, directly or not."""
        found = {header: None}
        pending = [header]
        while pending:
            new = [path for path in self._includers[pending.pop()] if path not in found]
            found |= dict.fromkeys(new)
            pending += new
        return [path for path in found if path.endswith((".cc", ".cu"))]

    @cached_property
    def _includers(self) -> dict[str, list[str]]:
        # A plain search is exact enough for a count, and ten times as fast as `find_includes`.
        includers = defaultdict(list)
        for path, text in self._texts.items():
            for header in re.findall(r'#include "([^"]+)"', text):
                includers[header].append(path)
        return includers

    def _blocks_in(self, path: str) -> tuple[Block, ...]:
        return blocks_of(path, self._texts[path])

    def _mentioning(self, word: str) -> list[str]:
        whole = re.compile(rf"{re.escape(word)}\b(?<!\w{re.escape(word)})")
        return [path for path, text in self._texts.items() if word in text and whole.search(text)]

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The sources and headers under kernels/ that this backend may compile."""
        texts = self._checkout.kernel_texts(self._backend)
        return {path: text for path, text in texts.items() if not has_stand_in(path)}


def _flat(name: str) -> str:
    return name.replace("_", "").lower()
