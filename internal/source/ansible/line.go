// Package ansible turns what the callback of jobledger.ansible reports into records, and delivers them.
//
// The callback writes lines of JSON (line.go) and waits for nothing. A recorder (recorder.go) copies them
// into a journal in the spool (spool.go), and makes records of them (run.go). The records follow from the
// journal alone, so whoever sends it again makes the same ones, and they count once.
package ansible

import (
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/event"
	"jobledger/internal/result"
)

// A line is one step of a run, and has one of the fields after Time. docs/reference/format.md describes them.
type line struct {
	// Time is in seconds since 1970, by the controller's clock.
	Time        float64      `json:"time,omitempty"`
	Start       *start       `json:"start,omitempty"`
	Batch       *batch       `json:"batch,omitempty"`
	Task        string       `json:"task,omitempty"`
	Result      *taskResult  `json:"result,omitempty"`
	Unreachable *unreachable `json:"unreachable,omitempty"`
	End         *end         `json:"end,omitempty"`
	// The recorder adds these.
	Checkout *checkout `json:"checkout,omitempty"`
	JID      string    `json:"jid,omitempty"`
}

type start struct {
	// Playbook is an absolute path, or empty for an ad-hoc command.
	Playbook   string        `json:"playbook"`
	Inventory  []string      `json:"inventory"`
	Args       msgpack.Value `json:"args"`
	Limit      string        `json:"limit"`
	User       string        `json:"user"`
	Controller string        `json:"controller"`
	// Partial is true if tags or the like select some tasks.
	Partial bool `json:"partial"`
}

// A batch is the start of a play for some of its hosts. Without serial, those are all.
type batch struct {
	Play    string `json:"play"`
	Pattern string `json:"pattern"`
	// All is set in a play's first batch, and has the hosts of all its batches.
	All   []string `json:"all"`
	Hosts []string `json:"hosts"`
	// Handlers is set with All, and has the file and the id of each.
	Handlers [][]string `json:"handlers"`
	// Last is true in the playbook's last play.
	Last bool `json:"last"`
	// Stopped are the hosts that Ansible has given up so far, perhaps for another's failure.
	Stopped []string `json:"stopped"`
}

type taskResult struct {
	Host  string        `json:"host"`
	Key   string        `json:"key"`
	State msgpack.Value `json:"state"`
}

type unreachable struct {
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

type end struct {
	Stopped []string `json:"stopped"`
	// Cut is true if Ansible did not come to its recap.
	Cut bool `json:"cut"`
}

// A checkout is what the files of a run were when it started.
type checkout struct {
	Playbook  string      `json:"playbook"`
	Revision  result.Tree `json:"revision"`
	Inventory string      `json:"inventory"`
}

func parseLine(text []byte) (l line, _ error) {
	value, err := msgpack.FromJSON(text, event.MaxDepth/2)
	if err != nil {
		return l, err
	}
	err = msgpack.Unmarshal(value, &l)
	return l, err
}

func (l line) encode() []byte {
	value, _ := msgpack.Marshal(l) // always encodes
	return append(msgpack.AppendJSON(nil, value), '\n')
}

func (l line) time() time.Time { return time.UnixMicro(int64(l.Time * 1e6)) }
