package result

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"

	"jobledger/internal/encoding/msgpack"
	"jobledger/subjects"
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
func (p *Payload) CallDigest() Digest { return msgpack.Digest(p.callParts()...) }

func (p *Payload) callParts() [][]byte {
	if p.Args == nil || OnMaster(p.Function()) {
		return [][]byte{p.Fun, msgpack.List()}
	}
	return [][]byte{p.Fun, p.Args}
}

// Says returns the values that the [Payload.CallDigest] of a publish covers, or the
// [Payload.ReturnDigest] of a return. Other kinds say nothing.
func (p *Payload) Says() [][]byte {
	switch p.Kind {
	case subjects.Publish:
		return p.callParts()
	case subjects.Return:
		return p.returnParts()
	}
	return nil
}

// AudienceDigest identifies whom a publish or an expect addresses, and on whose behalf.
// An expect that reports progress differs by that.
func (p *Payload) AudienceDigest() Digest {
	values := [][]byte{p.Target, p.salt.syndic, p.salt.user}
	if progress := p.Progress(); progress != "" {
		values = append(values, msgpack.List(msgpack.FromText(progress)))
	}
	for _, id := range p.Minions() {
		values = append(values, msgpack.FromText(id))
	}
	return msgpack.Digest(values...)
}

// ReturnDigest identifies what a return says, without the stamps and echoes that
// depend on the route it took. A route that drops a zero retcode or a true
// success has changed nothing.
func (p *Payload) ReturnDigest() Digest { return msgpack.Digest(p.returnParts()...) }

// ReturnPrint is equal for the returns whose [Payload.ReturnDigest] is, and is worked out only once.
// That of a state run is a quick hash, by which only the returns of one minion in one job may be
// compared. Minions are grouped by [Run.Shape], which a forger cannot match.
func (p *Payload) ReturnPrint() string {
	p.printed.Do(func() {
		if parts := p.returnParts(); HasStates(p.Value) && p.Judge().Run != nil {
			p.print = string(binary.BigEndian.AppendUint64(nil, msgpack.Fingerprint(parts...)))
		} else {
			digest := msgpack.Digest(parts...)
			p.print = string(digest[:16])
		}
	})
	return p.print
}

func (p *Payload) returnParts() [][]byte {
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
	return [][]byte{value, retcode, success}
}

func isZero(retcode []byte) bool {
	return msgpack.KindOf(retcode) == msgpack.Int && !msgpack.IsNonzero(retcode)
}

// trimmedValue is what Salt's bus leaves of a value that is too large.
const trimmedValue = "VALUE_TRIMMED"

// unkeptKey has the trimmedValue in a return whose master keeps no results.
const unkeptKey = "ledger_result"

// Trimmed reports whether values were cut out of a return, by Salt's bus or by a master that keeps
// none. It goes by content and not by route, because a syndic forwards what its bus carried.
// Few are, and one search of the bytes rules out the rest.
func Trimmed(data []byte) bool {
	return bytes.Contains(data, []byte(trimmedValue)) && (trimmed(msgpack.Get(data, ValueKey)) || msgpack.Is(msgpack.Get(data, unkeptKey), trimmedValue))
}

// A Fullness orders the copies of one return. It is 0 for a whole one, and else grows with what is left.
type Fullness int

// Fullness returns that of a return.
func (p *Payload) Fullness() Fullness {
	if !Trimmed(p.Data) {
		return 0
	}
	return Fullness(len(p.Value) + 1)
}

// Replaces reports whether a copy has more of a return than the one that stands.
func (f Fullness) Replaces(old Fullness) bool { return old > 0 && (f == 0 || f > old) }

// trimmed looks where Salt does: into maps, and not into lists.
func trimmed(value []byte) bool {
	for _, inner := range msgpack.Pairs(value) {
		if trimmed(inner) {
			return true
		}
	}
	return msgpack.Is(value, trimmedValue)
}
