"""All reading and splicing of C++ and of Python. Nothing here knows what an op is."""
