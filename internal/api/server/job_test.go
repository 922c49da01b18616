package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/budget"
	"jobledger/internal/encoding/msgpack"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

// wideJob stores the job J, whose minions answer in the reverse order of their ids.
func (f fixture) wideJob(minions, size int) {
	var records []ledger.Record
	for i := minions; i > 0; i-- {
		data := lt.Must(ledger.ValueOf(map[string]any{"return": strings.Repeat(fmt.Sprint(i%2), size)}))
		records = append(records, ledger.Record{Kind: "return", JID: "J", Minion: fmt.Sprintf("m%02d", i), Data: data})
	}
	lt.Must(f.log.AppendAll(f.Context(), records))
}

// A stalledWriter takes nothing until its context ends.
type stalledWriter struct {
	*httptest.ResponseRecorder
	ctx     context.Context
	stalled chan<- struct{}
}

func (w stalledWriter) Write([]byte) (int, error) {
	w.stalled <- struct{}{}
	<-w.ctx.Done()
	return 0, w.ctx.Err()
}

func TestAJobBeyondAllMemoryIsAnsweredAlikeBesideASlowReader(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.wideJob(12, 30<<10)
	get := func(path string) string {
		w := httptest.NewRecorder()
		f.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if w.Code != http.StatusOK || w.Header().Get("Content-Length") != fmt.Sprint(w.Body.Len()) {
			t.Errorf("%s: got %d, %v: %.200s", path, w.Code, w.Header(), w.Body)
		}
		return w.Body.String()
	}
	job, returns := get("/v1/jobs/J"), get("/v1/jobs/J/returns")
	if strings.Index(job, `"m01"`) > strings.Index(job, `"m12"`) || len(job) < 12*30<<10 {
		t.Errorf("got %.200s", job)
	}
	f.limits.spare, f.limits.answers = budget.NewPool("spare", 1, 0), budget.NewPool("answers", budget.Small+1, 0)
	f.limits.files = budget.NewPool("files", 2, 0)
	stalled, ended := make(chan struct{}), make(chan struct{})
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		defer close(ended)
		f.ServeHTTP(stalledWriter{httptest.NewRecorder(), ctx, stalled}, httptest.NewRequest(http.MethodGet, "/v1/jobs/J", nil))
	}()
	<-stalled
	if get("/v1/jobs/J") != job || get("/v1/jobs/J?at=12") != job || get("/v1/jobs/J/returns") != returns {
		t.Error("an answer from a file differs")
	}
	leave()
	<-ended
	if _, err := f.limits.files.Take(t.Context(), 2); err != nil {
		t.Errorf("not all was given back: %v", err)
	}
}

func TestOmittedResultsAreFetchedWhenTheyAreNeeded(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.wideJob(4, 3)
	f.expect(200, "GET /v1/jobs/J?max_results=4", `"return":"111"`)
	f.expect(200, "GET /v1/jobs/J?max_results=3", `"return":null`, `"omitted":"`)
	j := lt.Must(client.InProcess(f).OpenJob(t.Context(), "J", url.Values{"max_results": {"3"}}))
	defer j.Close()
	if m := j.Minions; m["m01"].Omitted != m["m03"].Omitted || m["m01"].Omitted == m["m02"].Omitted {
		t.Errorf("got %+v", m)
	}
	var got string
	lt.Check(j.Results(t.Context(), []string{"m04", "m01"}, func(id string, m api.Minion) { got += id + m.Value.String() }))
	if got != `m04"000"m01"111"` {
		t.Errorf("got %s", got)
	}
}

func TestAJobThatBreaksOffIsAskedForAgain(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.wideJob(4, 100)
	attempts := 0
	c := client.InProcess(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		f.ServeHTTP(whole, r)
		attempts++
		w.Header().Set("Content-Type", api.Msgpack)
		lt.Must(io.CopyN(w, whole.Body, int64(whole.Body.Len()*attempts/2)))
	}))
	j := lt.Must(c.OpenJob(t.Context(), "J", nil))
	defer j.Close()
	var got bytes.Buffer
	lt.Check(j.WriteJSON(&got))
	if attempts != 2 || got.String() != f.call(200, "GET /v1/jobs/J") {
		t.Errorf("after %d attempts, got %s", attempts, &got)
	}
}

func TestTargetsComeInPages(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.wideJob(3, 1)
	f.expect(200, "GET /v1/jobs/J/targets?limit=2", `{"items":["m01","m02"],"next":"bTAy"}`)
	f.expect(200, "GET /v1/jobs/J/targets?limit=2&cursor=bTAy", `{"items":["m03"]}`)
	f.expect(404, "GET /v1/jobs/K/targets")
}

func TestReturnsInPartsAddUpToTheWhole(t *testing.T) {
	t.Parallel()
	f := setup(t)
	for _, minion := range []string{"m01", "cut"} {
		lt.Must(f.log.Return(t.Context(), "J", minion, ledger.Result{Value: "VALUE_TRIMMED"}))
	}
	f.wideJob(12, 30<<10)
	f.call(200, returnOfSize("large", partSize))
	get := func(accept string) *bytes.Buffer {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/v1/jobs/J/returns", nil)
		r.Header.Set("Accept", accept)
		f.ServeHTTP(w, r)
		if w.Header().Get("Content-Type") != accept {
			t.Fatalf("got %d, %v", w.Code, w.Header())
		}
		return w.Body
	}
	var want, last api.Returns
	lt.Check(msgpack.Unmarshal(get(api.Msgpack).Bytes(), &want))
	body, all, parts := get(api.Parts), map[string]msgpack.Value{}, 0
	for size := binary.BigEndian.Uint64(body.Next(8)); size > 0; size = binary.BigEndian.Uint64(body.Next(8)) {
		last, parts = api.Returns{}, parts+1
		lt.Check(msgpack.Unmarshal(body.Next(int(size)), &last))
		maps.Copy(all, last.Returns)
	}
	last.Returns = all
	if parts < 3 || body.Len() > 0 || !reflect.DeepEqual(last, want) || len(all) != 14 || len(want.Trimmed) != 1 {
		t.Errorf("%d parts have %d returns, and trimmed %q", parts, len(all), last.Trimmed)
	}
}
