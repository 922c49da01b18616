package projections

import "jobledger/internal/inside"

// Inside is for this module's audits and views. Nobody else can call it, and it is no part of the API.
func (s *Store) Inside(inside.Key) insider { return insider{s} } //nolint:revive // unexported, so that it promises nothing

type insider struct{ *Store }
