package result

import (
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// A Revision says what a run of states was made from. The zero value is not known.
type Revision struct {
	States Tree `json:"states"`
	Pillar Tree `json:"pillar"`
}

// A Tree is some files at one moment.
type Tree struct {
	// Commit is empty outside git, has commas if there are several repositories, and is a..b if it moved during the run.
	Commit string `json:"commit,omitempty"`
	// Dirty is true if the files differ from the commit.
	Dirty bool `json:"dirty,omitempty"`
	// Fingerprint differs whenever the files do.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// RevisionKey is the field in which Salt's extension adds a revision to a return.
const RevisionKey = "ledger_revision"

// Revision returns that of a return.
func (p *Payload) Revision() Revision {
	treeOf := func(v msgpack.Value) Tree {
		return Tree{Truncate(textAt(v, "commit")), msgpack.IsTrue(v.Get("dirty")), Truncate(textAt(v, "fingerprint"))}
	}
	return Revision{treeOf(p.salt.revision.Get("states")), treeOf(p.salt.revision.Get("pillar"))}
}

// shortCommit is long enough for git to know which commit is meant.
const shortCommit = 12

func (t Tree) String() string {
	commit := t.Commit
	if !strings.ContainsAny(commit, ",.") {
		commit = commit[:min(len(commit), shortCommit)]
	}
	switch {
	case commit == "" && t.Fingerprint != "":
		return "#" + t.Fingerprint
	case t.Dirty:
		return commit + "+dirty#" + t.Fingerprint
	}
	return commit
}

func (r Revision) String() string { return r.Beside(Revision{}) }

// Beside returns the revision for people who see it beside another. It has the pillar
// unless both have the same, and fingerprints where the commits do not tell them apart.
func (r Revision) Beside(other Revision) string {
	label := func(t, other Tree) string {
		if t != other && t.String() == other.String() {
			return t.String() + "#" + t.Fingerprint
		}
		return t.String()
	}
	text := label(r.States, other.States)
	if pillar := label(r.Pillar, other.Pillar); r.Pillar != other.Pillar && pillar != "" && pillar != text {
		text = strings.TrimSpace(text + " (pillar " + pillar + ")")
	}
	return text
}
