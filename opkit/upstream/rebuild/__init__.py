"""The least build of a Paddle checkout that its changes need."""
