package job

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"
)

// counted is a sorted list of keys that counts how many are read.
type counted struct {
	keys  []string
	reads int
}

func (c *counted) scan(prefix, bound string, first, step int) iter.Seq[string] {
	return func(yield func(string) bool) {
		i, _ := slices.BinarySearch(c.keys, prefix+bound)
		for i += first; i >= 0 && i < len(c.keys) && strings.HasPrefix(c.keys[i], prefix); i += step {
			c.reads++
			if !yield(c.keys[i][len(prefix):]) {
				return
			}
		}
	}
}

func (c *counted) Get(string, any) bool { return false }

func (c *counted) Ascend(prefix, from string) iter.Seq[string] { return c.scan(prefix, from, 0, 1) }

func (c *counted) Descend(prefix, before string) iter.Seq[string] {
	if before == "" {
		before = "\xff"
	}
	return c.scan(prefix, before, -1, -1)
}

// https://github.com/saltstack/salt/issues/21450
func TestASearchCostsWhatItFindsNotTheHistory(t *testing.T) {
	t.Parallel()
	index := &counted{keys: []string{values + byFun + "state.apply", values + byFun + "test.ping"}}
	for i := range 100_000 {
		fun := "test.ping"
		if i%20_000 == 0 {
			fun = "state.apply"
		}
		for _, t := range []term{workJob, {byFun, fun}, {byUser, "alice"}, {byStatus, "ok"}} {
			index.keys = append(index.keys, t.prefix()+position(time.Unix(int64(i), 0), fmt.Sprint(i)))
		}
	}
	slices.Sort(index.keys)
	found := slices.Collect(Query{Fun: "state.*", User: "alice", Statuses: []Status{StatusOK}}.search(index, ""))
	if len(found) != 5 || index.reads > 60 {
		t.Errorf("found %d of 100,000 jobs in %d reads", len(found), index.reads)
	}
}
