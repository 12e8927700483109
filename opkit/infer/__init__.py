"""Working out op.yaml and reference.py from a name. `describing.py` explains how."""
