package job

import (
	"jobledger/internal/pack"
	"jobledger/internal/payload"
	"jobledger/ledger"
)

// judge returns the verdict on a return. An absent success is no failure.
func judge(data ledger.Value) (Verdict, string) {
	if envelope := payload.Envelope(data); envelope != nil {
		data = envelope
	}
	if retcode := data.Get("retcode"); anyOf(retcode, pack.IsNonzero) {
		return Failed, "retcode " + clip(retcode.String())
	}
	if anyOf(data.Get("success"), pack.IsFalse) {
		return Failed, "success is false"
	}
	return OK, ""
}

// anyOf tests a field that a job of several functions has once for each.
func anyOf(field []byte, test func([]byte) bool) bool {
	for _, v := range pack.Pairs(field) {
		if test(v) {
			return true
		}
	}
	for v := range pack.Items(field) {
		if test(v) {
			return true
		}
	}
	return test(field)
}
