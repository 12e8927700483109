"""Everything that reads or writes a Paddle checkout."""
