package server

import (
	"bufio"
	"encoding/binary"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/budget"
)

// partSize is about how large a part is, and the most that one of its entries may be.
// So a part needs no share of the memory.
const partSize = budget.Small / 2

// A partsAnswer sends a wide answer as [api.Parts], so that its client can decode some entries while
// the rest is being read. Only the end mark tells the client that it has all.
type partsAnswer struct {
	// next has the entries of the next part.
	next *wideAnswer
	body *bufio.Writer
}

// newPartsAnswer returns nil unless the request accepts one.
func (r *request) newPartsAnswer() *partsAnswer {
	if !strings.Contains(r.Header.Get("Accept"), api.Parts) {
		return nil
	}
	return &partsAnswer{next: r.newWideAnswer()}
}

// sendIfFull sends the next part once that is large enough.
func (p *partsAnswer) sendIfFull(empty any, field string) error {
	if p.next.used < partSize {
		return nil
	}
	return p.send(p.next, empty, field)
}

func (p *partsAnswer) send(a *wideAnswer, doc any, field string) error {
	err := a.write(doc, field, func(length int64) *bufio.Writer {
		p.mark(length)
		return p.body
	})
	clear(a.entries)
	a.store.Forget()
	a.used = 0
	return err
}

func (p *partsAnswer) mark(length int64) {
	if p.body == nil {
		p.body = bufio.NewWriterSize(p.next.r.begin(api.Parts, unknownLength), stride)
	}
	_, _ = p.body.Write(binary.BigEndian.AppendUint64(nil, uint64(length))) // Flush reports it
}

// finish sends what is left, then doc with the entries that were held back, and then the end mark.
// If all fits in one part, that is a plain answer, which is quicker to read.
func (p *partsAnswer) finish(empty any, rest *wideAnswer, doc any, field string) error {
	if p.body == nil && len(rest.entries) == 0 {
		return p.next.send(doc, field)
	} else if err := p.send(p.next, empty, field); err != nil {
		return err
	} else if err := p.send(rest, doc, field); err != nil {
		return err
	}
	p.mark(0)
	return p.body.Flush()
}
