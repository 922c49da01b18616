package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func TestADirectPublisherCausesNoDamage(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	s := h.serve()
	nothing := sha256.Sum256(nil)
	pointer := func(parts int) string {
		return string(lt.Must(ledger.ValueOf(map[string]any{"name": "none", "parts": parts, "sha256": nothing[:]})))
	}
	const ours = "NATS/1.0\r\nLedger-Format: 1\r\nLedger-Id: 01ARZ3NDEKTSV4RRFFQ69G5FAV\r\nLedger-Occurred: 2026-01-01T00:00:00Z\r\nLedger-Body: object\r\n"
	messages := [][2]string{
		{ours + "\r\n", pointer(1)},
		{ours + "Ledger-Seal: guessed\r\n\r\n", pointer(3)},
		{ours + "\r\n", pointer(0)},
		{ours + "\r\n", "no pointer"},
		{"NATS/1.0\r\nLedger-Body: object\r\n\r\n", `{"return": true}`},
		{"no header at all\r\n\r\n", `{"return": true}`},
		{"no header at all\r\n\r\n", ""},
		{"NATS/1.0 404 No Messages\r\n\r\n", ""},
		{"NATS/1.0 409 Consumer Deleted\r\n\r\n", ""},
		{"NATS/1.0 100 Idle Heartbeat\r\n\r\n", ""},
	}
	// nats.go would not send these.
	conn := lt.Must(net.Dial("tcp", strings.TrimPrefix(s.nats, "nats://")))
	defer conn.Close()
	text := fmt.Sprintf("CONNECT {\"headers\": true, \"verbose\": false, \"auth_token\": %q}\r\n", s.token)
	for _, jid := range []string{"erased", "kept"} {
		for i, m := range messages {
			text += fmt.Sprintf("HPUB job.%s.ret.m%d %d %d\r\n%s%s\r\n", jid, i, len(m[0]), len(m[0]+m[1]), m[0], m[1])
		}
	}
	lt.Must(io.WriteString(conn, text))
	lt.Eventually(t, "the messages", func() bool {
		return strings.Contains(h.run("status", "--json"), fmt.Sprintf(`"head":%d,`, 2*len(messages)))
	})

	backup, restored := filepath.Join(t.TempDir(), "backup"), newHome(t)
	for _, command := range [][]string{{"job", "show", "kept"}, {"archive"}, {"erase", "erased", "--reason", "noise"}, {"backup", backup}} {
		h.run(command...)
		h.run("replay", "--verify")
		h.run("status")
	}
	h.stop(s)
	restored.run("restore", backup)
	restored.run("replay", "--verify")
}
