package saltimport

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"jobledger/ledger"
)

// decode undoes what saving a file may have done: gzip, UTF-16 and a BOM.
func decode(r io.Reader) (*bufio.Reader, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	if magic, _ := in.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReaderSize(unzipped, 64<<10)
	}
	// No tag starts with a NUL, so one shows UTF-16 that lacks its BOM.
	var order unicode.Endianness
	switch start, _ := in.Peek(2); {
	case len(start) < 2:
		return in, nil
	case start[0] == 0xff && start[1] == 0xfe, start[0] != 0 && start[1] == 0:
		order = unicode.LittleEndian
	case start[0] == 0xfe && start[1] == 0xff, start[0] == 0 && start[1] != 0:
		order = unicode.BigEndian
	default:
		return in, nil
	}
	return bufio.NewReaderSize(transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder()), 64<<10), nil
}

var errLongLine = fmt.Errorf("the event is larger than the limit of %d MiB", ledger.MaxData>>20)

// lines reads numbered lines that end in LF, CRLF or CR.
type lines struct {
	in      *bufio.Reader
	number  int
	afterCR bool
	unread  []byte
	array   *array // that is being read
}

// next returns the next line without its end. A line over the limit is passed
// over with errLongLine.
func (l *lines) next() ([]byte, error) {
	l.number++
	if line := l.unread; line != nil {
		l.unread = nil
		return line, nil
	}
	line, size := []byte{}, 0
	for {
		if _, err := l.in.Peek(1); errors.Is(err, io.EOF) && size > 0 {
			break
		} else if err != nil {
			return nil, err
		}
		chunk, _ := l.in.Peek(l.in.Buffered())
		if skipLF := l.afterCR && chunk[0] == '\n'; skipLF {
			l.afterCR = false
			_, _ = l.in.Discard(1)
			continue
		}
		end := bytes.IndexAny(chunk, "\r\n")
		l.afterCR = end >= 0 && chunk[end] == '\r'
		if end >= 0 {
			chunk = chunk[:end]
		}
		size += len(chunk)
		if size <= ledger.MaxData {
			line = append(line, chunk...)
		}
		_, _ = l.in.Discard(len(chunk))
		if end >= 0 {
			_, _ = l.in.Discard(1)
			break
		}
	}
	if size > ledger.MaxData {
		return nil, errLongLine
	}
	// Files that were joined have a BOM at each seam.
	return bytes.TrimPrefix(line, []byte("\ufeff")), nil
}

// back makes next return line again.
func (l *lines) back(line []byte) {
	l.number--
	l.unread = line
}
