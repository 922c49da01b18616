"""Salt's job cache, kept in a ledger. The rules live in the server; this is its client."""
