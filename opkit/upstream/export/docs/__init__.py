"""The Chinese page, the RFC and the text of the pull request."""
