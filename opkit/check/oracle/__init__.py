"""What the right answer is, and how close to it a result must be."""
