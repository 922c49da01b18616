package api

// Version is that of the ledger, of its packages and of the Salt extension, which are released
// together. saltext/pyproject.toml repeats it.
const Version = "0.2.0"
