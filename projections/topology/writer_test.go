package topology_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/topology"
)

// A server is one of the several that may write to a log.
type server struct {
	*testing.T
	*topology.Writer
	log   *ledger.Log
	store *projections.Store
}

func newServer(t *testing.T, js jetstream.JetStream) server {
	log := lt.Must(ledger.Open(t.Context(), js, ledger.Options{}))
	store := lt.Must(projections.Open(t.TempDir(), log, projections.Options{Views: []projections.View{topology.View}}))
	t.Cleanup(func() { lt.Check(store.Close()) })
	return server{t, topology.NewWriter(log, store), log, store}
}

func (s server) update(id string, edit func(*topology.Topology) error) (topology.Revision, error) {
	r, _, err := s.Update(s.Context(), topology.Change{ID: id, User: "alice"}, edit)
	return r, err
}

func (s server) do(ops ...string) (topology.Revision, error) {
	return s.update("", func(t *topology.Topology) (err error) {
		for i := 0; i < len(ops) && err == nil; i++ {
			_, err = t.Do(op(ops[i]))
		}
		return err
	})
}

func (s server) dump(seq uint64) (dump ledger.Value) {
	lt.Check(topology.Read(s.Context(), s.store, seq, func(t *topology.Topology, _ topology.Revision) error {
		dump = t.Dump()
		return nil
	}))
	return dump
}

func (s server) head() uint64 { return lt.Must(s.log.Head(s.Context())) }

func TestJujusCasesThroughTheLogWithEveryPastState(t *testing.T) {
	t.Parallel()
	s := newServer(t, lt.Embedded(t))
	past := map[uint64]ledger.Value{}
	eachCase(t, func(*testing.T) func(ledger.Value) (ledger.Value, error) {
		lt.Must(s.do("reset"))
		return func(op ledger.Value) (result ledger.Value, _ error) {
			var after ledger.Value
			r, err := s.update("", func(t *topology.Topology) (err error) {
				result, err = t.Do(op)
				after = t.Dump()
				return err
			})
			past[r.Seq] = after
			return result, err
		}
	})
	for seq, want := range past {
		if got := s.dump(seq); !bytes.Equal(got, want) {
			t.Fatalf("at %d: got %s, want %s", seq, got, want)
		}
	}
	lt.Must(s.store.Compare(t.Context(), func(_, key string) bool {
		t.Errorf("a fresh fold differs in %q", key)
		return false
	}))
}

func TestAChangeIsOneEventOrNone(t *testing.T) {
	s := newServer(t, lt.Embedded(t))
	if _, err := s.do("add_machine {machine_id: a}", "add_machine {machine_id: a}"); !errors.Is(err, topology.ErrMachineExists) || s.head() != 0 {
		t.Fatalf("got %v, with %d events", err, s.head())
	}
	add := func(t *topology.Topology) error { return errors.Join(t.AddMachine("a"), t.AddMachine("b")) }
	first := lt.Must(s.update("x", add))
	lt.Must(s.do("remove_machine {machine_id: a}"))
	lt.Must(s.do("get_machines"))
	if again := lt.Must(s.update("x", add)); first.Number != 1 || again.Seq != first.Seq || s.head() != 2 {
		t.Errorf("revisions %v and %v, with %d events", first, again, s.head())
	}
	if _, err := s.update("x", func(t *topology.Topology) error { return t.AddMachine("c") }); !errors.Is(err, topology.ErrInvalidArgument) {
		t.Errorf("another change with the same id: %v", err)
	}
	if data := lt.Must(s.log.Event(t.Context(), 2)).Data; data.Get("base").String()+data.Get("user").String() != `1"alice"` {
		t.Errorf("the event is %s", data)
	}
}

func TestTheLoserOfARaceIsCheckedAgain(t *testing.T) {
	// Once the winner is archived, the stream's guard lets the loser through.
	for archived, events := range map[bool]uint64{false: 2, true: 3} {
		js := lt.Embedded(t)
		a, b := newServer(t, js), newServer(t, js)
		lt.Must(a.do("add_machine {machine_id: m}", "add_service {service_id: s, service_name: web}", "add_service_unit {service_id: s, unit_id: u}"))
		win := sync.OnceFunc(func() {
			lt.Must(b.do("assign_service_unit_to_machine {service_id: s, unit_id: u, machine_id: m}"))
			if archived {
				lt.Check(b.log.Archive(t.Context(), b.head()))
			}
		})
		_, err := a.update("", func(t *topology.Topology) error {
			win()
			return t.RemoveMachine("m")
		})
		if !errors.Is(err, topology.ErrMachineInUse) || a.head() != events {
			t.Errorf("archived %v: got %v, with %d events", archived, err, a.head())
		}
		if fresh := newServer(t, js).dump(topology.Now); !bytes.Equal(fresh, a.dump(2)) {
			t.Errorf("archived %v: a new server has %s", archived, fresh)
		}
	}
}

func TestRacingWritersOnAClusterNeverShareASequence(t *testing.T) {
	t.Parallel()
	cluster := lt.NewCluster(t)
	lt.Must(ledger.Open(t.Context(), cluster.JS[0], ledger.Options{Replicas: 3}))
	var servers []server
	for _, js := range cluster.JS {
		servers = append(servers, newServer(t, js))
	}
	lt.Must(servers[0].do("add_service {service_id: s, service_name: web}"))
	const each = 12
	given := make([]int, len(servers)*each)
	var writers sync.WaitGroup
	for i, s := range servers {
		writers.Go(func() {
			for n := i * each; n < (i+1)*each; n++ {
				lt.Must(s.update("", func(t *topology.Topology) (err error) {
					given[n], err = t.AddUnit("s", fmt.Sprint("u", n))
					return err
				}))
				if n%6 == 3 {
					lt.Check(s.log.Archive(t.Context(), s.head()))
				}
			}
		})
	}
	writers.Wait()
	var final topology.Topology
	lt.Check(final.Load(servers[0].dump(topology.Now)))
	for n, sequence := range given {
		if got := lt.Must(final.Unit(fmt.Sprint("u", n))).Sequence; got != sequence || got >= len(given) {
			t.Errorf("unit %d was told %d, and has %d", n, sequence, got)
		}
	}
	for _, s := range servers {
		if !bytes.Equal(s.dump(topology.Now), final.Dump()) {
			t.Errorf("a server has %s", s.dump(topology.Now))
		}
	}
}

func TestTheFoldBelievesNoWriter(t *testing.T) {
	js := lt.Embedded(t)
	s := newServer(t, js)
	add := func(id string) string { return `{"op":"add_machine","args":{"machine_id":"` + id + `"}}` }
	for _, data := range []string{
		`not JSON`, `{"id":"a","ops":"x"}`, `{"id":"b","base":-1,"ops":[` + add("negative") + `]}`,
		`{"id":"c","base":0,"ops":[` + add("half") + `,` + add("half") + `]}`,
		`{"id":"d","base":0,"ops":[` + add("good") + `]}`,
		`{"id":"e","base":0,"ops":[` + add("stale") + `]}`, `{"id":"d","base":1,"ops":[` + add("repeat") + `]}`,
		`{"id":"f","base":3,"ops":[` + add("after a loss") + `]}`,
	} {
		lt.Must(js.Publish(t.Context(), "topology.change", []byte(data)))
	}
	lt.Check(topology.Read(t.Context(), s.store, topology.Now, func(top *topology.Topology, r topology.Revision) error {
		if !slices.Equal(top.Machines(), []string{"after a loss", "good"}) || r.Number != 4 || r.Lost != 2 {
			t.Errorf("revision %+v has %q", r, top.Machines())
		}
		return nil
	}))
	if r := lt.Must(s.do("reset")); r.Number != 5 || r.Lost != 0 {
		t.Errorf("after a reset: %+v", r)
	}
}

func TestAChangeLargerThanAMessageOutlivesArchiving(t *testing.T) {
	js := lt.Embedded(t)
	s, noise := newServer(t, js), make([]byte, 3<<20)
	lt.Must(rand.Read(noise))
	node := lt.Must(ledger.ValueOf(map[string]any{"noise": noise}))
	lt.Must(s.update("", func(t *topology.Topology) error { return errors.Join(t.AddMachine("m"), t.ConfigureMachine("m", node)) }))
	lt.Check(s.log.Archive(t.Context(), s.head()))
	lt.Check(topology.Read(t.Context(), newServer(t, js).store, topology.Now, func(top *topology.Topology, _ topology.Revision) error {
		if !bytes.Equal(top.MachineConfig("m"), node) {
			t.Error("a new server lacks it")
		}
		return nil
	}))
}
