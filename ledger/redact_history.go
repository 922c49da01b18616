package ledger

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"jobledger/internal/redact"
	"jobledger/internal/result"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/subjects"
)

// A RedactOrder asks for secrets to be taken out of stored events.
type RedactOrder struct {
	// Reason and User stay in the ledger.
	Reason, User string
	// Value is the one secret to remove. Without it, today's rules are applied.
	Value string
	// A DryRun changes nothing.
	DryRun bool
}

// A Redacted is an event that has secrets at some Paths. None of those reveals a secret.
type Redacted struct {
	Seq         uint64
	JID, Minion string
	Paths       []string
}

// minValue is the length of the shortest value that can be told from chance.
const minValue = 4

// Redact takes secrets out of the stored events, and calls found for each that had some. The events keep
// their hashes, so checkpoints still hold, and all views fold the log again. It returns the sequence of
// the event that says so, or 0 in a dry run. After an error, another call finishes the work.
func (l *Log) Redact(ctx context.Context, o RedactOrder, found func(Redacted)) (uint64, error) {
	order, edit := result.Redaction{Reason: o.Reason, User: o.User, Rules: redact.Version}, l.applyRules
	switch {
	case strings.TrimSpace(o.Reason) == "" && !o.DryRun:
		return 0, fmt.Errorf("%w: a redaction needs a reason, which stays in the ledger", ErrInvalid)
	case o.Value == "":
	case utf8.RuneCountInString(o.Value) < minValue, strings.Contains(result.Masked, o.Value): //nolint:gocritic // each mask would bring it back
		return 0, fmt.Errorf("%w: the value must have at least %d characters, and be no part of %s: erase its jobs instead", ErrInvalid, minValue, result.Masked)
	case strings.Contains(o.Reason+"\x00"+o.User, o.Value):
		return 0, fmt.Errorf("%w: the reason or your user name has the value in it, and would stay in the ledger: give another reason", ErrInvalid)
	default:
		order.Rules, edit = 0, removing(o.Value)
	}
	// A value that cannot be removed everywhere is removed nowhere.
	if o.DryRun {
		return 0, l.tryEdit(ctx, edit, found)
	} else if o.Value != "" {
		if err := l.tryEdit(ctx, edit, func(Redacted) {}); err != nil {
			return 0, err
		}
	}
	edited := map[uint64]Redacted{} // and not yet stored
	noting := func(ctx context.Context, e Event) ([]byte, format.Masking, error) {
		data, masked, err := edit(ctx, e)
		if data != nil {
			edited[e.Seq] = Redacted{e.Seq, e.JID, e.Minion, masked.Paths}
			masked.Paths = joinPaths(e.Redacted, masked.Paths, o.Value)
		}
		return data, masked, err
	}
	return l.storage.Redact(ctx, order, noting, func(seq uint64) {
		found(edited[seq])
		delete(edited, seq)
	})
}

func (l *Log) tryEdit(ctx context.Context, edit eventlog.Edit, found func(Redacted)) error {
	for m, err := range l.storage.Messages(ctx, Filter{}) {
		var e Event
		if err == nil {
			e, err = l.storage.ToEdit(ctx, m)
		}
		if err != nil {
			return err
		} else if e.Data == nil {
			continue
		}
		if data, masked, err := edit(ctx, e); err != nil {
			return err
		} else if data != nil {
			found(Redacted{e.Seq, e.JID, e.Minion, masked.Paths})
		}
	}
	return nil
}

func (l *Log) applyRules(ctx context.Context, e Event) ([]byte, format.Masking, error) {
	if !e.Kind.OfJob() {
		return nil, format.Masking{}, nil
	}
	r, paths, err := l.mask(ctx, e.Decoded())
	if err != nil || bytes.Equal(r.Data, e.Data) {
		return nil, format.Masking{}, err
	}
	return r.Data, format.Masking{Paths: paths, Rules: redact.Version}, r.Check()
}

// removing returns the edit that masks one value, and fails where that would cost more than a secret.
func removing(value string) eventlog.Edit {
	inValue := func(text string) bool { return strings.Contains(text, value) }
	return func(_ context.Context, e Event) (data []byte, _ format.Masking, _ error) {
		refuse := func(why string) ([]byte, format.Masking, error) {
			return nil, format.Masking{}, fmt.Errorf("%w: the value is %s event %d, so nothing was changed: check that it is the whole secret, or erase its jobs", ErrInvalid, why, e.Seq)
		}
		var paths []string
		switch {
		case slices.ContainsFunc([]string{e.Subject, e.JID, e.Minion, e.Origin, e.Master}, inValue):
			return refuse("part of an id in")
		case e.Unreadable != "":
			data = bytes.ReplaceAll(e.Data, []byte(value), []byte(result.Masked))
		default:
			data, paths = redact.Remove(value, e.Data)
		}
		if bytes.Equal(data, e.Data) && !slices.ContainsFunc(e.Redacted, inValue) {
			return nil, format.Masking{}, nil
		}
		after := e.Record
		after.Data = data
		if e.Kind != "" && (after.Check() != nil || gistOf(after) != gistOf(e.Record)) {
			return refuse("needed to understand")
		}
		return data, format.Masking{Paths: paths, Rules: e.Rules}, nil
	}
}

// gistOf returns what no redaction may change.
func gistOf(r Record) string {
	p := r.Payload()
	if r.Kind == subjects.Return {
		return fmt.Sprint(p.Function(), p.Judge().Verdict, len(p.Judge().Run))
	}
	return fmt.Sprint(p.Function(), p.Minions(), p.Removal().JIDs, string(p.Redaction().Digests))
}

// joinPaths adds to the paths that were masked earlier, which may have the value in them.
func joinPaths(earlier, added []string, value string) (all []string) {
	for _, path := range slices.Concat(earlier, added) {
		if value != "" {
			path = strings.ReplaceAll(path, value, result.Masked)
		}
		if !slices.Contains(all, path) {
			all = append(all, path)
		}
	}
	return all
}
