package projections

import (
	"context"
	"encoding/base64"
	"fmt"
	"iter"

	"jobledger/ledger"
)

// A Page selects part of a list.
type Page struct {
	// Limit is the most items to return; 0 is all.
	Limit int
	// Cursor resumes the list where the page that returned it ended.
	Cursor string
}

// A page with a limit ends early once its items have so many bytes, if they tell their Size.
const pageBytes = 8 << 20

// List reads one page of a list from a view, and returns it with the cursor of
// the next page, if there is one. The list yields each item with its key, and
// resumes after the key that it is given, which is empty on the first page.
func List[T any](ctx context.Context, s *Store, view View, p Page, list func(rows *Rows, after string) iter.Seq2[string, T]) (page []T, next string, err error) {
	after, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil {
		return nil, "", fmt.Errorf("%w: the cursor is not one that this list gave out; start again without it", ledger.ErrInvalid)
	}
	err = s.Read(ctx, view, func(rows *Rows) {
		page, next = nil, ""
		var last string
		var weight int
		for key, item := range list(rows, string(after)) {
			if p.Limit > 0 && (len(page) == p.Limit || weight > pageBytes) {
				next = base64.RawURLEncoding.EncodeToString([]byte(last))
				return
			}
			page, last = append(page, item), key
			if heavy, ok := any(item).(interface{ Size() int }); ok {
				weight += heavy.Size()
			}
		}
	})
	return page, next, err
}
