package ledger

import "jobledger/internal/inside"

// Inside is for this module's audits, proofs, backups, tokens and topology, which work
// on the log as it is stored. Nobody else can call it, and it is no part of the API.
func (l *Log) Inside(inside.Key) insider { return insider{l} } //nolint:revive // unexported, so that it promises nothing

type insider struct{ *Log }
