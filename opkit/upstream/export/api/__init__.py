"""The op's Python API, and where it goes in upstream's modules."""
