package embedded_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"jobledger/embedded"
	lt "jobledger/internal/testing/ledgertest"
)

func Example() {
	dir, _ := os.MkdirTemp("", "ledger")
	defer os.RemoveAll(dir)
	server, err := embedded.Start(dir, embedded.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()

	account, err := server.JetStream().AccountInfo(context.Background())
	fmt.Println(account.Streams, "streams, port", server.Addr(), err)
	_, err = embedded.Start(dir, embedded.Options{})
	fmt.Println(errors.Is(err, embedded.ErrLocked))
	// Output:
	// 0 streams, port <nil> <nil>
	// true
}

func TestRefusesDirectoriesThatAreNotItsOwn(t *testing.T) {
	for identity, says := range map[string]string{
		`{"format": 1, "mode": "cluster"}`:  `mode "cluster"`,
		`{"format": 2, "mode": "embedded"}`: "upgrade",
		`{"form`:                            "damaged",
	} {
		dir := t.TempDir()
		lt.Check(os.WriteFile(filepath.Join(dir, "ledger.json"), []byte(identity), 0o600))
		if _, err := embedded.Start(dir, embedded.Options{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", identity, err)
		}
	}

	foreign := "/"
	if os.Geteuid() == 0 {
		foreign = t.TempDir()
		lt.Check(os.Chown(foreign, 65534, 65534))
	}
	if _, err := embedded.Start(foreign, embedded.Options{}); err == nil || !strings.Contains(err.Error(), "belongs to user") {
		t.Errorf("another user's directory: %v", err)
	}
}

func TestPort(t *testing.T) {
	dir := t.TempDir()
	busy := lt.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer busy.Close()
	if _, err := embedded.Start(dir, embedded.Options{Listen: busy.Addr().String(), Token: "t"}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a port in use: %v", err)
	}
	if _, err := embedded.Start(dir, embedded.Options{Listen: "127.0.0.1:0"}); err == nil {
		t.Error("opened a port without a token")
	}

	s := lt.Must(embedded.Start(dir, embedded.Options{Listen: "127.0.0.1:0", Token: "t"}))
	defer s.Close()
	if _, err := nats.Connect(s.Addr().String()); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("without the token: %v", err)
	}
	lt.Must(nats.Connect(s.Addr().String(), nats.Token("t"))).Close()
}
