"""From an op folder to a shared library: toolchain, ninja graph, cache and diagnostics."""
