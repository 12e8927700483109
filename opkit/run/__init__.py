"""Running an op: in workers for the checker, and in this process for `Op.load()`."""
