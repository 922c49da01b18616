package ledger_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/subjects"
)

func TestCopiesByOtherRoutes(t *testing.T) {
	t.Parallel()
	const (
		load      = `{"cmd":"publish","fun":"f","tgt":"*","user":"alice"}`
		announced = `{"fun":"f","tgt":"*","user":"alice","_stamp":"2026-01-01T00:00:00"}`
		relayed   = `{"cmd":"publish","fun":"f","tgt":"*","user":"root"}`
		whole     = `{"return":{"a":"long","b":"longer"}}`
		trimmed   = `{"return":{"a":"long","b":"VALUE_TRIMMED"}}`
		bare      = `{"return":"VALUE_TRIMMED","retcode":1}`
	)
	log, _ := lt.Log(t)
	for i, c := range []struct {
		records []string // the master, and the data
		want    string   // each outcome, and the verb of its subject
	}{
		{[]string{"A" + whole, "B" + whole, "A" + trimmed, "A" + bare}, "stored:ret duplicate:ret duplicate:ret duplicate:ret"},
		{[]string{"A" + trimmed, "B" + trimmed, "A" + bare, "A" + whole, "A" + trimmed}, "stored:trim duplicate:trim stored:trim stored:ret duplicate:ret"},
		{[]string{`A{"return":["VALUE_TRIMMED"]}`, "A" + whole}, "stored:ret conflict:conflict"},
		{[]string{"A" + load, "A" + announced, " " + load}, "stored:new duplicate:new duplicate:new"},
		{[]string{"A" + announced, "A" + load, "A" + load}, "stored:new stored:republish duplicate:republish"},
		{[]string{"A" + load, "B" + load, "B" + load, "C" + relayed}, "stored:new stored:republish duplicate:republish stored:republish"},
	} {
		var got []string
		for _, text := range c.records {
			r := ledger.Record{Kind: subjects.Publish, JID: fmt.Sprint(i), Master: strings.TrimSpace(text[:1]), Data: lt.JSON(text[1:])}
			if r.Data.Get("return") != nil {
				r.Kind, r.Minion = subjects.Return, "m"
			}
			receipt := lt.Must(log.Append(t.Context(), r))
			e := lt.Must(log.Event(t.Context(), receipt.Seq))
			if receipt.Outcome != ledger.Duplicate && e.Master != r.Master {
				t.Errorf("%s came through %q", text, e.Master)
			}
			got = append(got, fmt.Sprint(receipt.Outcome, ":", strings.Split(e.Subject, ".")[2]))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.records, got, c.want)
		}
	}
}

func TestRedaction(t *testing.T) {
	t.Parallel()
	plain, js := lt.Log(t)
	strict := lt.Must(ledger.Open(t.Context(), js, ledger.Options{Redaction: ledger.Redaction{Results: []string{"pillar.*"}}}))
	for jid, fun := range map[string]string{"pillar": "pillar.items", "ping": "test.ping"} {
		lt.Must(strict.Publish(t.Context(), jid, ledger.Call{Fun: fun, Args: []any{"token=hunter2"}}))
	}
	// A return that does not name its function is judged by its job's.
	for jid, want := range map[string]string{"pillar": `"[redacted]" [return]`, "ping": `"hunter2" []`, "unknown": `"[redacted]" [return]`} {
		e := lt.Must(strict.Event(t.Context(), lt.Must(strict.Return(t.Context(), jid, "m", ledger.Result{Value: "hunter2"})).Seq))
		if got := fmt.Sprint(e.Data.Get("return"), " ", e.Redacted); got != want {
			t.Errorf("%s: %s, want %s", jid, got, want)
		}
	}
	if e := lt.Events(t, strict, ledger.Filter{JID: "ping"})[0]; fmt.Sprint(e.Data.Get("arg"), e.Redacted) != `["token=[redacted]"] [arg[0]]` {
		t.Errorf("stored %s, masking %s", e.Data, e.Redacted)
	}

	lt.Must(plain.Return(t.Context(), "pillar", "early", ledger.Result{Value: "hunter2"}))
	if got := lt.Must(strict.Return(t.Context(), "pillar", "early", ledger.Result{Value: "hunter2"})); got.Outcome != ledger.Duplicate {
		t.Errorf("a repeat under a newer rule is a %s", got.Outcome)
	}

	_, err := ledger.Open(t.Context(), js, ledger.Options{Redaction: ledger.Redaction{Values: []string{"("}}})
	if !errors.Is(err, ledger.ErrInvalid) || !strings.Contains(err.Error(), `pattern "("`) {
		t.Errorf("a bad rule: %v", err)
	}
}
