"""Moving the argument parsing of a Python API into C++."""
