"""The checks. Each is a function from a `CaseRun` to a `Verdict`, listed in `registry`."""
