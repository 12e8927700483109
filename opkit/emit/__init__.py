"""From a spec to text: C++ signatures, generated headers, skeletons, and edits to sources."""
