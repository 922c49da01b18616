package notify

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.yaml.in/yaml/v3"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/projections/states"
	"jobledger/projections/topology"
	"jobledger/subjects"
)

// A rig is a log, its views and an inbox, with a notifier that can be started again.
type rig struct {
	*testing.T
	Parts
	js     jetstream.JetStream
	inbox  *lt.Inbox
	status atomic.Pointer[api.Status]
	jids   atomic.Int64
	n      *Notifier
	stop   func()
	// seen counts the notifications that expect has looked at.
	seen int
}

func newRig(t *testing.T) *rig { return rigOn(t, lt.Embedded(t), 1) }

func rigOn(t *testing.T, js jetstream.JetStream, replicas int) *rig {
	r := &rig{T: t, js: js, inbox: lt.NewInbox(t), Parts: Parts{SilentAfter: time.Hour, PageURL: "https://ledger.example.org/", Logger: slog.New(slog.DiscardHandler)}}
	r.Log, r.Storage = lt.Open(t, js, replicas)
	r.Views = lt.Must(projections.Open(t.TempDir(), r.Log, projections.Options{Views: []projections.View{job.View, states.View, topology.View}}))
	t.Cleanup(func() { lt.Check(r.Views.Close()) })
	r.status.Store(&api.Status{})
	r.Status = func() api.Status { return *r.status.Load() }
	return r
}

func read(text string) ([]Receiver, error) {
	var file struct{ Notify yaml.Node }
	lt.Check(yaml.Unmarshal([]byte(text), &file))
	return ReadReceivers(&file.Notify)
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	lt.Check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// receiver returns one for an inbox. Its waves do not wait, unless the settings say so.
func receiver(name string, in *lt.Inbox, settings string) Receiver {
	if !strings.Contains(settings, "group-wait") {
		settings = "group-wait: 0s, " + settings
	}
	return lt.Must(read(fmt.Sprintf("notify: [{name: %s, url: %q, %s}]", name, in.URL, settings)))[0]
}

func (r *rig) start(settings string, more ...Receiver) {
	r.Receivers = append([]Receiver{receiver("ops", r.inbox, settings)}, more...)
	r.resume()
}

func (r *rig) resume() {
	ctx, cancel := context.WithCancel(r.Context())
	r.n = lt.Must(Open(ctx, r.Parts))
	var running sync.WaitGroup
	n := r.n
	running.Go(func() { n.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(r.stop)
}

// atOnce has the notifier find some events all at the same time.
func (r *rig) atOnce(write func()) {
	r.stop()
	write()
	lt.Check(r.Views.Sync(r.Context()))
	r.resume()
}

func (r *rig) nextJID() string { return fmt.Sprintf("j%05d", r.jids.Add(1)) }

func (r *rig) add(kind subjects.Kind, jid, minion, data string) {
	lt.Must(r.Log.Append(r.Context(), ledger.Record{Kind: kind, JID: jid, Minion: minion, Data: lt.JSON(data)}))
}

// run returns the data of a run of one state, in a file of its name. It fails if it has a comment.
func run(state, comment, commit string) string {
	return fmt.Sprintf(`{"fun":"state.apply","fun_args":[%q],"user":"root","ledger_revision":{"states":{"commit":%q}},"return":{
		"service_|-%[1]s_|-%[1]s_|-running":{"__sls__":%[1]q,"__id__":%[1]q,"result":%[3]t,"comment":%[4]q,"changes":{}}}}`, state, commit, comment == "", comment)
}

func (r *rig) apply(state, comment string, minions ...string) (jid string) {
	jid = r.nextJID()
	for _, minion := range minions {
		r.add(subjects.Return, jid, minion, run(state, comment, "c-"+jid))
	}
	return jid
}

// expect waits for the next notifications, each of which is given as its type, its state or function, and its minions.
func (r *rig) expect(want ...string) []lt.Notification {
	r.Helper()
	next := r.inbox.Await(r.seen + len(want))[r.seen:]
	r.seen += len(want)
	got := api.List(next, func(n lt.Notification) string {
		what := n.Data.State
		if what == "" {
			what = n.Data.Function
		}
		return strings.Join(strings.Fields(n.Type+" "+what+" "+strings.Join(first(n.Data.Minions, 3), ",")), " ")
	})
	if !slices.Equal(got, want) {
		r.Fatalf("got %q, want %q", got, want)
	}
	return next
}

// stored returns the first receiver's memory in the bucket.
func (r *rig) stored() memory {
	w := &watcher{Notifier: r.n, Receiver: r.Receivers[0]}
	lt.Check(w.load(r.Context()))
	return w.memory
}

// settle waits until all events have been looked at and nothing waits, and checks that no more was sent.
func (r *rig) settle() {
	r.Helper()
	head := lt.Must(r.Log.Head(r.Context()))
	lt.Eventually(r.T, "the notifier to settle", func() bool {
		m := r.stored()
		for _, c := range m.Causes {
			if !c.open() {
				return false
			}
		}
		return m.Cursor >= head && len(m.Outbox)+len(m.Waves)+len(m.Ended) == 0
	})
	if taken := r.inbox.Taken(); len(taken) > r.seen {
		r.Fatalf("it was also sent %s", taken[r.seen].Body)
	}
}

func (r *rig) contains(text string, wants ...string) {
	r.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			r.Errorf("%s\nlacks %s", text, want)
		}
	}
}
