package server

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"jobledger/internal/budget"
	"jobledger/internal/history/proof"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func (f fixture) proved(jid string) []ledger.Event {
	f.Helper()
	w := httptest.NewRecorder()
	f.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/v1/jobs/"+jid+"/proof", nil))
	if length := w.Header().Get("Content-Length"); w.Code != 200 || length != strconv.Itoa(w.Body.Len()) {
		f.Fatalf("status %d, and %d bytes of %s: %.200s", w.Code, w.Body.Len(), length, w.Body)
	}
	return lt.Must(proof.Check(w.Body.Bytes(), f.signer.PublicKey)).Events
}

func TestAProofMayBeLargerThanAnyAnswer(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.expect(404, "GET /v1/jobs/J/proof")
	f.limits.answers = budget.NewPool("answers", 1<<20, time.Second)
	var results []ledger.Value
	for i, size := range []int{10, 2<<20 + 1, 500 << 10, 2<<20 + 2} {
		noise := make([]byte, size)
		lt.Must(rand.Read(noise))
		results = append(results, lt.Must(ledger.ValueOf(noise)))
		lt.Must(f.log.Return(t.Context(), "J", fmt.Sprint(i), ledger.Result{Value: noise}))
	}
	if !slices.EqualFunc(f.proved("J"), results, func(e ledger.Event, result ledger.Value) bool { return slices.Equal(e.Data.Get("return"), result) }) {
		t.Error("the proof has other results")
	}
}

func TestAProofHasEachRemovalInItsPlace(t *testing.T) {
	t.Parallel()
	f := setup(t)
	erase := func() { f.call(200, `POST /v1/jobs/J/erase {"reason":"a test"}`) }
	f.call(200, returnOfSize("first", 1))
	erase()
	lt.Must(f.js.Publish(t.Context(), "job.J.ret.second", []byte(`{"return":2}`)))
	erase()
	lt.Must(f.js.Publish(t.Context(), "job.J.ret.third", []byte(`{"return":3}`)))
	var got []string
	for _, e := range f.proved("J") {
		got = append(got, fmt.Sprint(e.Seq, ":", e.Kind, ":", e.RemovedBy))
	}
	if want := []string{"1::2", "2:erase:0", "3::4", "4:erase:0", "5:return:0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
