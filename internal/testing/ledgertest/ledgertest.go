// Package ledgertest starts real NATS servers for tests, on loopback.
package ledgertest

import (
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"jobledger/embedded"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/storage/eventlog"
	"jobledger/ledger"
)

// Must returns v, and panics on an error, which fails the test with its line.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Check panics on an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Slow leaves a test out of `make check`, which runs only the quick ones.
func Slow(t testing.TB) {
	if testing.Short() {
		t.Skip("it is slow")
	}
}

// JSON returns the value of marked JSON.
func JSON(text string) ledger.Value {
	return Must(msgpack.FromMarkedJSON([]byte(text), 2*ledger.MaxDepth))
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Embedded returns a new embedded server's JetStream.
func Embedded(t testing.TB) jetstream.JetStream {
	s := Must(embedded.Start(t.TempDir(), embedded.Options{}))
	t.Cleanup(func() { Check(s.Close()) })
	return s.JetStream()
}

// Log returns a log on a new embedded server.
func Log(t testing.TB) (*ledger.Log, jetstream.JetStream) {
	log, _, js := Stored(t)
	return log, js
}

// Stored is [Log] with its storage.
func Stored(t testing.TB) (*ledger.Log, *eventlog.Log, jetstream.JetStream) {
	js := Embedded(t)
	log, storage := Open(t, js, 0)
	return log, storage, js
}

// Open returns a log on js, and its storage.
func Open(t testing.TB, js jetstream.JetStream, replicas int) (*ledger.Log, *eventlog.Log) {
	storage := Must(eventlog.Open(t.Context(), js, eventlog.Options{Replicas: replicas}))
	return Must(ledger.New(storage, ledger.Options{})), storage
}

// Events reads the selected events.
func Events(t testing.TB, log *ledger.Log, f ledger.Filter) (events []ledger.Event) {
	for e, err := range log.Read(t.Context(), f) {
		events = append(events, Must(e, err))
	}
	return events
}

// reservations keeps the sockets from the garbage collector, which would close them.
var reservations sync.Map

// FreePort returns a loopback address that nobody listened on a moment ago. It is below the
// ports that the system hands out by itself, which could take it first. This process holds
// the port for UDP, which keeps other tests off it, also while its server is down.
func FreePort() *net.TCPAddr {
	for {
		addr := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 10_000 + rand.IntN(10_000)}
		claim, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr.AddrPort()))
		if err != nil {
			continue
		}
		reservations.Store(claim, nil)
		if l, err := net.ListenTCP("tcp", addr); err == nil {
			Check(l.Close())
			return addr
		}
	}
}

// Mutants returns altered copies of a fuzz test's seed, the same on each run, so
// that a plain `go test` makes a short fuzzing run.
func Mutants(seed []byte, n int) [][]byte {
	random := rand.New(rand.NewPCG(uint64(len(seed)), 1))
	mutants := [][]byte{seed}
	for len(mutants) <= n && len(seed) > 0 {
		b := slices.Clone(seed)
		for range 1 + random.IntN(3) {
			switch at := random.IntN(len(b)); random.IntN(4) {
			case 0:
				b = b[:at+1]
			case 1:
				b = slices.Insert(b, at, seed[random.IntN(len(seed)):]...)
			default:
				b[at] = byte(random.Uint32())
			}
		}
		mutants = append(mutants, b)
	}
	return mutants
}
