package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/jid"
)

// monotonic reads a clock that all processes of the machine share.
func monotonic() int64 {
	var ts unix.Timespec
	lt.Check(unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts))
	return ts.Nano()
}

// drawJIDs is a program: draw-jids URL TOKEN COUNT CLOCK-OFFSET. It prints each
// JID with the instants at which it was asked for and returned.
func drawJIDs() {
	ctx, offset := context.Background(), lt.Must(time.ParseDuration(os.Args[4]))
	jids := lt.Must(jid.Open(ctx, connectNATS(ctx, os.Args[1], os.Args[2]), jid.Options{Now: func() time.Time { return time.Now().Add(offset) }}))
	lines := make([]string, lt.Must(strconv.Atoi(os.Args[3])))
	var taken atomic.Int64
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(lines)); i = taken.Add(1) - 1 {
				asked := monotonic()
				id := lt.Must(jids.Next(ctx))
				lines[i] = fmt.Sprintln(id, asked, monotonic())
			}
		})
	}
	callers.Wait()
	fmt.Print(strings.Join(lines, ""))
}

func TestJIDsIncreaseInRealTime(t *testing.T) {
	type draw struct {
		jid             string
		asked, returned int64
	}
	h := newHome(t)
	var draws []draw
	// The second time, the server has been killed and the clocks are set back.
	for _, offset := range []string{"0s", "-1h"} {
		s := h.serve()
		var programs []*process
		for _, count := range []string{"16667", "16667", "16666"} {
			programs = append(programs, h.command("draw-jids", s.nats, s.token, count, offset).start())
		}
		for _, p := range programs {
			for line := range strings.Lines(h.finish(p, 0)) {
				var d draw
				lt.Must(fmt.Sscan(line, &d.jid, &d.asked, &d.returned))
				draws = append(draws, d)
			}
		}
		lt.Check(s.Process.Kill())
		h.finish(s.process, -1)
	}

	if len(draws) != 100_000 {
		t.Fatalf("%d JIDs", len(draws))
	}
	slices.SortFunc(draws, func(a, b draw) int { return cmp.Compare(a.jid, b.jid) })
	askedLast := draws[0]
	for i, d := range draws[1:] {
		if d.jid == draws[i].jid {
			t.Fatalf("%s was issued twice", d.jid)
		}
		if d.returned < askedLast.asked {
			t.Fatalf("%s was asked for after %s was returned", askedLast.jid, d.jid)
		}
		if d.asked > askedLast.asked {
			askedLast = d
		}
	}
}
