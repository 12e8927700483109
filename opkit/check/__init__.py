"""Judging an op: cases, references, comparison, the checks, and shrinking what fails."""
