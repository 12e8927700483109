"""From an op folder to the files of a pull request."""
