"""The op's YAML entries and its C++, and where they go in a checkout."""
