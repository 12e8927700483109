"""The exported tests: choosing their inputs, writing them, and running them."""
