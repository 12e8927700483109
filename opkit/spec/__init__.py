"""The frozen model of an op: what op.yaml says, parsed once and checked at the door."""
