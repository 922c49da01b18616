package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/charlievieth/strcase"

	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/job"
	"jobledger/subjects"
)

// A Search looks for a text, in any case, in the arguments and results of jobs. It has no index, and reads the log.
type Search struct {
	projections.Page
	Text string
	// Minion and Fun are globs.
	Minion, Fun string
	// Since and Until select Since <= Time < Until, and Through the events up to a sequence.
	Since, Until time.Time
	Through      uint64
}

// A Hit is the first place in one event that has the text. It has no Minion if that is a publish.
type Hit struct {
	JID, Minion, Place, Excerpt string
	Fun                         ledger.Value
	Time                        time.Time
	Seq                         uint64

	repeated bool // it is a later publish of its job
}

func (h Hit) place() place { return place{h.Time.UnixMicro(), h.Seq} }

// Hits are one page of a search, newest first. It may have none though more are to come.
type Hits struct {
	Items []Hit
	Next  string
	// Progress is the share of the period's events that this page and those before have searched.
	Progress float64
	// Lost counts the events that could not be searched, because the log has lost them.
	Lost int
}

const (
	// A page ends after hitsDue if it has any, and else after progressDue. So a search needs no
	// state between its pages, can be left at any moment, and takes turns with others.
	hitsDue, progressDue = 50 * time.Millisecond, 500 * time.Millisecond
	// Adjacent blocks are read together, up to mostBlocks, while that is less than readBytes.
	readBytes, mostBlocks = 4 << 20, 64
	maxSearched           = 1000
)

// Run returns the next page.
func (q Search) Run(ctx context.Context, log *eventlog.Log, store *projections.Store) (page Hits, err error) {
	s := &searcher{Search: q, log: log, store: store, sieve: sieveOf(q.Text), from: place{math.MinInt64, 0}, below: place{math.MaxInt64, 0}}
	if len(q.Text) > maxSearched || !utf8.ValidString(q.Text) || strings.TrimSpace(q.Text) == "" {
		return page, fmt.Errorf("%w: give a text to search for, of at most %d bytes of UTF-8", ledger.ErrInvalid, maxSearched)
	}
	if !q.Since.IsZero() {
		s.from.micros = q.Since.UnixMicro()
	}
	if !q.Until.IsZero() {
		s.below.micros = q.Until.UnixMicro()
	}
	var blocks []block
	if err := store.Read(ctx, BlocksView, func(rows *projections.Rows) { blocks = blocksBetween(rows, s.from, s.below, q.Through) }); err != nil {
		return page, err
	}
	if q.Cursor != "" {
		if _, err := fmt.Sscanf(q.Cursor, "%d_%d", &s.below.micros, &s.below.seq); err != nil {
			return page, fmt.Errorf("%w: the cursor is not one that this search gave out; start again without it", ledger.ErrInvalid)
		}
	}
	searched := func(b block) bool { return !b.bottom().before(s.below) }
	if err := s.scan(ctx, slices.DeleteFunc(slices.Clone(blocks), searched)); err != nil {
		return page, err
	}
	page = Hits{Items: s.hits, Lost: s.lost, Progress: 1}
	if left := len(slices.DeleteFunc(slices.Clone(blocks), searched)); left > 0 && s.from.before(s.below) {
		page.Next, page.Progress = fmt.Sprintf("%d_%d", s.below.micros, s.below.seq), 1-float64(left)/float64(len(blocks))
	}
	return page, nil
}

// A searcher makes one page. It has found all that is not before below.
type searcher struct {
	Search
	log         *eventlog.Log
	store       *projections.Store
	sieve       *sieve
	from, below place

	hits []Hit
	lost int
}

// scan reads blocks until the page is full or due, and moves below down to where the next begins.
func (s *searcher) scan(ctx context.Context, blocks []block) error {
	began, together := time.Now(), 1
	var again time.Duration // went into blocks that earlier pages have read too
	for len(blocks) > 0 {
		n := 1
		for n < min(together, len(blocks)) && blocks[n].through == blocks[n-1].after {
			n++
		}
		size, err := s.read(ctx, ledger.Filter{After: blocks[n-1].after, Through: blocks[0].through})
		if err != nil {
			return err
		}
		if s.below.before(blocks[0].top()) {
			again = time.Since(began)
		}
		blocks, together = blocks[n:], min(max(n*readBytes/(size+1), 1), 4*n, mostBlocks)
		floor := s.from
		if len(blocks) > 0 {
			floor = blocks[0].top()
		}
		// No block that is left can have anything newer than these.
		sure := slices.DeleteFunc(slices.Clone(s.hits), func(h Hit) bool { return h.place().before(floor) })
		due := max(map[bool]time.Duration{true: hitsDue, false: progressDue}[len(sure) > 0], 2*again)
		if len(sure) == s.Limit {
			s.below = sure[len(sure)-1].place()
			return nil
		} else if floor.before(s.below) && time.Since(began) > due {
			s.hits, s.below = sure, floor
			return nil
		}
	}
	s.below = s.from
	return nil
}

// read adds the hits among some events, keeps the newest, and returns how many bytes it has searched.
func (s *searcher) read(ctx context.Context, f ledger.Filter) (size int, _ error) {
	var found []Hit
	minion := input.Glob(cmp.Or(s.Minion, "*"))
	sees := func(id string) bool { only := projections.Only(ctx); return minion(id) && (only == nil || only(id)) }
	for m, err := range s.log.Messages(ctx, f) {
		size += len(m.Data)
		if err != nil {
			return 0, err
		} else if m.Stub != nil || m.Lost == "" && format.IsPlain(m) && !s.sieve.mayHave(m.Data) {
			continue
		}
		e := format.Decode(m)
		if m.PointsToObject() {
			if e, err = s.log.Event(ctx, m.Seq); err != nil {
				return 0, err
			}
		}
		if e.Lost {
			s.lost++
		} else if hit, ok := s.hitIn(e, sees); ok {
			found = append(found, hit)
		}
	}
	return size, s.keep(ctx, found)
}

func (s *searcher) hitIn(e ledger.Event, sees func(string) bool) (Hit, bool) {
	subject, _ := subjects.Parse(e.Subject) // it has a kind only if that is well formed
	hit := Hit{JID: e.JID, Minion: e.Minion, Time: projections.TimeOf(e), Seq: e.Seq, repeated: e.Kind == subjects.Publish && subject.Variant != ""}
	if e.Kind != subjects.Publish && e.Kind != subjects.Return || hit.place().before(s.from) || !hit.place().before(s.below) {
		return hit, false
	}
	p := e.Payload()
	if e.Kind == subjects.Return && !sees(e.Minion) || e.Kind == subjects.Publish && s.Minion != "" && !slices.ContainsFunc(p.Minions(), sees) || p.IsSlice(e.JID) {
		return hit, false
	}
	for where, text := range p.Texts(e.Kind == subjects.Publish || p.SelfStarted) {
		if at := strcase.Index(text, s.Text); at >= 0 {
			hit.Place, hit.Excerpt = result.Truncate(where), excerpt(text, at, len(s.Text))
			return hit, true
		}
	}
	return hit, false
}

// excerpt returns the line that has a match, or as much of it as is near.
func excerpt(text string, at, length int) string {
	const near = 100
	end := min(at+length, len(text))
	from, to := max(at-near, 0), min(end+near, len(text))
	before, after := "…"+text[from:at], text[end:to]+"…"
	if i := strings.LastIndexByte(text[from:at], '\n'); i >= 0 || from == 0 {
		before = text[from+i+1 : at]
	}
	if line, _, ends := strings.Cut(text[end:to], "\n"); ends || to == len(text) {
		after = line
	}
	return strings.ToValidUTF8(strings.TrimSpace(before+text[at:end]+after), "")
}

// keep adds the hits whose jobs are selected, up to the limit. The job view knows a job's function, whether it has
// been removed, and whether the caller may see it.
func (s *searcher) keep(ctx context.Context, found []Hit) error {
	newestFirst := func(a, b Hit) int { return b.place().compare(a.place()) }
	slices.SortFunc(found, newestFirst)
	fun, added := input.Glob(cmp.Or(s.Fun, "*")), 0
	jobs := map[string]job.Summary{}
	for _, hit := range found {
		j, known := jobs[hit.JID]
		if !known {
			var err error
			if j, err = job.Summarize(ctx, s.store, hit.JID); err != nil && !errors.Is(err, ledger.ErrNotFound) {
				return err
			}
			jobs[hit.JID] = j
		}
		echo := hit.repeated && !j.Conflict || hit.Minion != "" && hit.Place == result.InArguments && j.Published
		copied := func(other Hit) bool {
			return other.JID == hit.JID && other.Minion == hit.Minion && other.Excerpt == hit.Excerpt
		}
		if j.Status == "" || echo || result.IsLookup(msgpack.Text(j.Fun)) || !slices.ContainsFunc(result.Functions(j.Fun), fun) || slices.ContainsFunc(s.hits, copied) {
			continue
		}
		hit.Fun = j.Fun
		s.hits = append(s.hits, hit)
		added++
		if added == s.Limit {
			break
		}
	}
	slices.SortFunc(s.hits, newestFirst)
	s.hits = s.hits[:min(len(s.hits), s.Limit)]
	return nil
}
