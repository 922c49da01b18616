package topology

import (
	"strings"

	"jobledger/internal/storage/rows/rowkey"
	"jobledger/projections"
)

// A lens hides the later revisions. That is all it takes, since no row is ever replaced.
type lens struct {
	*projections.Moment
	revision uint64
}

func newLens(m *projections.Moment) projections.Lens {
	return lens{m, revisionAt(m.Today, m.Seq).Number}
}

func (l lens) Row(key string, today []byte) any {
	var later bool
	switch {
	case today == nil:
	case strings.HasPrefix(key, revisions):
		later = rowkey.ParseSeq(key[len(revisions):]) > l.revision
	case strings.HasPrefix(key, revisionBySeq):
		later = rowkey.ParseSeq(key[len(revisionBySeq):]) > l.Seq
	case strings.HasPrefix(key, revisionByID):
		l.Unknown(key)
	default:
		later = rowkey.ParseSeq(key[len(key)-len(present)-rowkey.Width:]) > l.revision
	}
	if later {
		return nil
	}
	return today
}

func (lens) Range(string) (string, []string) { return "", nil }
