"""Print the seconds that one peer takes to build and load a source file. Imports are not timed."""

import importlib
import sys
import time
from pathlib import Path

MODULES = {
    "paddle": "paddle.utils.cpp_extension",
    "torch": "torch.utils.cpp_extension",
    "tvm_ffi": "tvm_ffi.cpp",
}


def main(peer: str, source: Path) -> None:
    module = importlib.import_module(MODULES[peer])
    directory = str(source.parent)
    started = time.perf_counter()
    if peer == "paddle":
        module.load(source.stem, [str(source)], build_directory=directory)
    else:
        module.load_inline(
            "softclip",
            cpp_sources=source.read_text(),
            functions="softclip",
            build_directory=directory,
        )
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
