package result

import (
	"bytes"
	"crypto/sha256"

	"jobledger/internal/encoding/msgpack"
)

// One job reaches the ledger by several routes, and some lose part of it. This
// file tells which payloads are copies of each other, and which are whole.

// A Digest stands for the part of a payload that makes it what it is. Digests end up
// in subjects, so what each covers is part of the stored format.
type Digest = [sha256.Size]byte

// CallDigest identifies what a publish asks. Publishes of one JID with equal calls
// are parts of one job; with different calls, a collision. The user is left
// out, because a syndic passes a job on under its own. So are a runner's
// arguments: one that records its own start cannot spell them as Salt does.
func (p *Payload) CallDigest() Digest {
	if p.Args == nil || OnMaster(p.Function()) {
		return msgpack.Digest(p.Fun, msgpack.List())
	}
	return msgpack.Digest(p.Fun, p.Args)
}

// AudienceDigest identifies whom a publish or an expect addresses, and on whose behalf.
func (p *Payload) AudienceDigest() Digest {
	values := [][]byte{p.Target, p.salt.syndic, p.salt.user}
	for _, id := range p.Minions() {
		values = append(values, msgpack.FromText(id))
	}
	return msgpack.Digest(values...)
}

// ReturnDigest identifies what a return says, without the stamps and echoes that
// depend on the route it took. A route that drops a zero retcode or a true
// success has changed nothing.
func (p *Payload) ReturnDigest() Digest {
	value, retcode, success := p.Value, p.Retcode, p.Success
	if p.Wrapped() {
		value = msgpack.Set(value, "_stamp", nil)
	}
	if isZero(retcode) {
		retcode = nil
	}
	if msgpack.IsTrue(success) {
		success = nil
	}
	return msgpack.Digest(value, retcode, success)
}

func isZero(retcode []byte) bool {
	return msgpack.KindOf(retcode) == msgpack.Int && !msgpack.IsNonzero(retcode)
}

// trimmedValue is what Salt's bus leaves of a value that is too large.
const trimmedValue = "VALUE_TRIMMED"

// Trimmed reports whether Salt's bus cut values out of a return. It goes by
// content and not by route, because a syndic forwards what its bus carried.
// Few are, and one search of the bytes rules out the rest.
func Trimmed(data []byte) bool {
	return bytes.Contains(data, []byte(trimmedValue)) && trimmed(msgpack.Get(data, ValueKey))
}

// trimmed looks where Salt does: into maps, and not into lists.
func trimmed(value []byte) bool {
	for _, inner := range msgpack.Pairs(value) {
		if trimmed(inner) {
			return true
		}
	}
	return msgpack.Is(value, trimmedValue)
}
