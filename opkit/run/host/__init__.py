"""The checker's side of a run: fork servers, handles on workers, and the targets."""
