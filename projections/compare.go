package projections

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/ledger"
)

// Compare folds the log afresh, as far as the store has, and calls report for
// each row that differs, while that returns true. It returns how far both are.
// The store's own rows have no view.
//
// The fresh fold sees stubs where a job is removed meanwhile, and then differs.
// If the store's files prove broken, it fails with [ledger.ErrDamaged].
func (s *Store) Compare(ctx context.Context, report func(view, key string) bool) (position uint64, err error) {
	outer := s.read(ctx, scope{whole: true}, func(live *Rows) {
		if err != nil {
			return // the store has rebuilt itself, and would agree now
		}
		position = anyCheckpoint(live).Position
		err = s.compareAt(ctx, live, position, report)
		if live.err != nil {
			err = fmt.Errorf("%w in the files of the views, which are now rebuilt", ledger.ErrDamaged)
		}
	})
	return position, errors.Join(outer, err)
}

func (s *Store) compareAt(ctx context.Context, live *Rows, position uint64, report func(view, key string) bool) error {
	fresh, err := s.At(position)
	if err != nil {
		return err
	}
	defer fresh.Close()
	return fresh.read(ctx, scope{whole: true}, func(rows *Rows) {
		a, errA := live.from.NewIter(nil)
		b, errB := rows.from.NewIter(nil)
		live.fail(errA)
		if errA == nil {
			defer func() { live.fail(a.Close()) }()
		}
		rows.fail(errB)
		if errB == nil {
			defer func() { rows.fail(b.Close()) }()
		}
		if errA == nil && errB == nil {
			differences(a, b, report)
		}
	})
}

func differences(a, b *pebble.Iterator, report func(view, key string) bool) {
	// Checkpoints count unreadable events, which a removal turns into stubs.
	own := []byte(rowkey.Part(storeRows) + checkpointKey)
	for inA, inB := a.First(), b.First(); (inA || inB) && a.Error() == nil && b.Error() == nil; {
		order, key := 0, []byte(nil)
		switch {
		case !inB, inA && bytes.Compare(a.Key(), b.Key()) < 0:
			order, key = -1, a.Key()
		case !inA, !bytes.Equal(a.Key(), b.Key()):
			order, key = 1, b.Key()
		case !bytes.Equal(a.Value(), b.Value()) && !bytes.HasPrefix(a.Key(), own) && a.Error() == nil && b.Error() == nil:
			key = a.Key()
		}
		if key != nil && !isFence(key) && !report(rowOf(key)) {
			return
		}
		if order <= 0 {
			inA = a.Next()
		}
		if order >= 0 {
			inB = b.Next()
		}
	}
}

func rowOf(stored []byte) (view, key string) {
	length, n := binary.Uvarint(stored)
	if n <= 0 || length > uint64(len(stored)-n) {
		return "", string(stored)
	}
	view = string(stored[n:][:length])
	return view[:max(strings.LastIndexByte(view, '/'), 0)], string(stored[n+int(length):])
}

// pastPattern names the directories of the stores that [Store.At] opens.
const pastPattern = "past-*"

// At returns a store with the views as they were at a sequence, without the
// jobs that have been removed since. It folds the log from its start into a
// directory of its own, which Close deletes. [AsOf] is far quicker, where it can answer.
func (s *Store) At(seq uint64) (*Store, error) {
	dir, err := os.MkdirTemp(s.dir, pastPattern)
	if err != nil {
		return nil, err
	}
	past, err := open(dir, s.log, Options{Views: s.views}, &seq)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return past, nil
}
