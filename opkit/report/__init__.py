"""Results as text, HTML, JSON and JUnit."""
