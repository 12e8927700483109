"""The inputs that an op is tried on: their kinds, shapes, values and attributes."""
