package format_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/format"
	lt "jobledger/internal/testing/ledgertest"
)

// run has each kind of hole.
var run = msgpack.Set(lt.JSON(`{"data": {"id": "web01", "jid": "20260101", "_stamp": "2026-01-01T12:00:00.000004", "return": {
	"file_|-a_|-/etc/web01.conf_|-managed": {"changes": {"diff": "New file"}, "start_time": "23:59:59.999999", "duration": 7.649},
	"file_|-b_|-b_|-managed": {"changes": {}, "start_time": "00:00:00.008000", "duration": 0.1}}}}`), "salt", msgpack.FromBytes(make([]byte, 16)))

func roundTrip(t *testing.T, subject string, recorded int64, bodies ...[]byte) {
	var s format.Segment
	for i, body := range bodies {
		s.Add(format.Entry{Seq: uint64(i + 1), Recorded: time.Unix(0, recorded), Subject: subject, Data: body})
	}
	back := lt.Must(format.DecodeSegment(s.Encode()))
	for i, body := range bodies {
		if got := back.At(i).Data; !bytes.Equal(got, body) {
			t.Fatalf("%q came back as %q", body, got)
		}
	}
}

func FuzzAnyBodyComesBack(f *testing.F) {
	for i, body := range lt.Mutants(run, 300) {
		f.Add("job.20260101.ret.web01", int64(i-150)<<55, body)
	}
	f.Fuzz(func(t *testing.T, subject string, recorded int64, body []byte) {
		roundTrip(t, subject, recorded, body, run, body)
	})
}

// randomValue favours what nearly fits a hole, and the encodings that no library would choose.
func randomValue(r *rand.Rand, depth int) []byte {
	pick := func(texts ...string) string { return texts[r.IntN(len(texts))] }
	switch r.IntN(7 - min(depth/6, 2)) {
	case 0:
		floats := []float64{0, math.Copysign(0, -1), -1.5, math.NaN(), math.Inf(1), 0.1 + 0.2, 1e12, 999999999999.999, 5e-324, r.Float64(), float64(r.IntN(1e9)) / 1000}
		return binary.BigEndian.AppendUint64([]byte{0xcb}, math.Float64bits(floats[r.IntN(len(floats))]))
	case 1:
		return msgpack.FromText(fmt.Sprintf("%s%02d:%02d:%02d.%06d%s", pick("", "", "web01", "2026-01-01T"), r.IntN(101), r.IntN(62), r.IntN(62), r.IntN(1e6), pick("", "", "", "Z")))
	case 2:
		return msgpack.FromText(pick("", "web0", "web01web01", "2026web0101", "20260101web01", "12:00:0x.000000", "12:00:0/.000000", "\xc1"))
	case 3:
		return msgpack.FromBytes([]byte(pick("web01-0123456789", "web01-012345678", "12:00:00.000000")))
	case 4:
		return []byte(pick("\x80", "\xde\x00\x00", "\xc0", "\x91\x81\x01\x02", "\xca\x3f\x80\x00\x00", "\xd9\x0f12:00:00.000000"))
	}
	return randomMap(r, depth+1)
}

func randomMap(r *rand.Rand, depth int) []byte {
	n := byte(r.IntN(4))
	m := [][]byte{{0x80 + n}, {0xde, 0, n}, {0xdf, 0, 0, 0, n}}[r.IntN(3)]
	for range 2 * n {
		m = append(m, randomValue(r, depth)...)
	}
	return m
}

func TestAnyMapComesBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	deep := append(bytes.Repeat([]byte("\x81\xa1k"), 40), run...)
	bodies := [][]byte{deep, msgpack.Set(run, "large", msgpack.FromBytes(make([]byte, 1<<20)))}
	for range 3000 {
		bodies = append(bodies, randomMap(r, 0))
	}
	for _, subject := range []string{"job.20260101.ret.web01", "job.web01.ret.web01", "job.0000.ret.00%3A00", "other"} {
		roundTrip(t, subject, noon.UnixNano(), bodies...)
	}
}

func TestInterleavedRolesShareTheirSkeletons(t *testing.T) {
	const roles, states, runs = 5, 20, 500
	r := rand.New(rand.NewPCG(3, 4))
	var s format.Segment
	for n := range runs {
		role, minion, at := rand.New(rand.NewPCG(r.Uint64N(roles), 0)), fmt.Sprintf("host%08x", r.Uint32()), noon
		var results [][]byte
		for range states {
			name, took := fmt.Sprintf("/etc/%x/%s", role.Uint64(), minion), r.IntN(1<<16)
			results = append(results, msgpack.FromText(name), lt.JSON(fmt.Sprintf(`{"name": %q, "start_time": %q, "duration": %d.%03d}`, name, at.Format("15:04:05.000000"), took/1000, took%1000)))
			at = at.Add(time.Duration(took) * time.Microsecond)
		}
		s.Add(format.Entry{Seq: uint64(n + 1), Recorded: noon, Subject: "job.J.ret." + minion, Data: msgpack.MapOf(results...)})
	}
	// Only the durations and the ids are new in each run.
	if size, news := len(s.Encode())/runs, 2*states+4; size > news+15 {
		t.Errorf("a run takes %d bytes for %d that are new", size, news)
	}
}
