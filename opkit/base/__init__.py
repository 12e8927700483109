"""What every other package stands on: errors, messages, files, processes and the cache."""
