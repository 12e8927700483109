"""One C++ test, built against Paddle's ATen layer and against PyTorch, compared line by line."""
