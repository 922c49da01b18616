package subjects_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"pgregory.net/rapid"

	"jobledger/subjects"
)

func Example() {
	fmt.Println(subjects.Subject{Kind: subjects.Return, JID: "deploy 42.a*>", Minion: "büro pc*1"})
	fmt.Println(subjects.Job("deploy 42.a*>"))
	// Output:
	// job.deploy%2042%2Ea%2A%3E.ret.büro%20pc%2A1
	// job.deploy%2042%2Ea%2A%3E.>
}

// ids draws from few, hostile pieces as well as from all bytes, so that two
// draws are often near misses of each other.
var ids = rapid.OneOf(
	rapid.Custom(func(t *rapid.T) string {
		pieces := []string{".", "*", ">", "%", "%2E", "%%", "a", "ret", "new", " ", "\t", "\r\n", "\x00", "\xff", "\ufffd", "\u2028", "ü"}
		id := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, "pieces"), "")
		id = strings.Repeat(id, rapid.SampledFrom([]int{1, 1, 1, 200, 467, 1024}).Draw(t, "times"))
		return id[:min(len(id), subjects.MaxID)]
	}),
	rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, subjects.MaxID), func(b []byte) string { return string(b) }),
	rapid.StringN(0, -1, subjects.MaxID),
)

func TestAnyStringIsAnID(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "20260101", "rapid.checks": "10000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	kinds := rapid.SampledFrom([]subjects.Kind{subjects.Publish, subjects.Return, subjects.Expect, subjects.Missing, subjects.NoCache})
	rapid.Check(t, func(t *rapid.T) {
		s := subjects.Subject{
			Kind:    kinds.Draw(t, "kind"),
			JID:     ids.Draw(t, "jid"),
			Variant: rapid.SampledFrom([]string{"", strings.Repeat("f", 32)}).Draw(t, "variant"),
		}
		if s.Kind == subjects.Return {
			s.Minion, s.Trimmed = ids.Draw(t, "minion"), rapid.Bool().Draw(t, "trimmed")
		}
		text := s.String()
		if !server.IsValidPublishSubject(text) || strings.ContainsAny(text, " \t\r\n\x00") || len(text) > 3000 {
			t.Fatalf("NATS would refuse %q", text)
		}
		if back, err := subjects.Parse(text); back != s || err != nil {
			t.Fatalf("%q parsed as %#v, %v", text, back, err)
		}
		for _, jid := range []string{s.JID, ids.Draw(t, "other jid")} {
			if server.SubjectsCollide(text, subjects.Job(jid)) != (jid == s.JID) {
				t.Fatalf("%q against %q", text, subjects.Job(jid))
			}
		}
		other := s
		other.Minion = ids.Draw(t, "other minion")
		if s.Kind == subjects.Return && server.SubjectsCollide(text, other.String()) != (other == s) {
			t.Fatalf("%q against %q", text, other)
		}
	})
}

func TestParseRefusesOtherSpellings(t *testing.T) {
	for _, subject := range []string{
		"", "job", "job.1", "job.1.old", "jobs.1.new", "job.1.new.x", "job.1.ret", "job.1.ret.web01.example.com",
		"job.1.ret.*", "job.*.new", "job.1.ret.%64b", "job.1.ret.a%2eb", "job.1.ret.100%", "job.1.ret.%%ZGI",
		"job.1.republish", "job.1.conflict.db", "job..new", "job.1.expect.%",
	} {
		if s, err := subjects.Parse(subject); err == nil {
			t.Errorf("%q parsed as %#v", subject, s)
		}
	}
}
