"""Checking many of Paddle's APIs by their names."""
