package saltimport

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// A file is the content of one file. That is nil if it is absent or damaged.
type file struct {
	path     string
	content  []byte
	modified time.Time
}

func readFile(path string) (file, error) {
	f := file{path: path}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return f, err
	case !info.Mode().IsRegular():
		return f, errors.New("it is not a regular file")
	case info.Size() > ledger.MaxData:
		return f, errTooLarge
	case info.Size() == 0:
		return f, errors.New("it is empty")
	}
	content, err := os.ReadFile(path)
	if err == nil {
		f.content, f.modified = content, info.ModTime()
	}
	return f, err
}

// readPacked reads one msgpack value.
func readPacked(path string) (file, error) {
	f, err := readFile(path)
	if err != nil {
		return f, err
	}
	switch err := msgpack.Check(f.content, ledger.MaxDepth+1); {
	case errors.Is(err, msgpack.ErrTooDeep):
		return file{path: path}, fmt.Errorf("it is nested deeper than the limit of %d levels", ledger.MaxDepth)
	case err != nil:
		return file{path: path}, fmt.Errorf("it is cut short or not msgpack (%w)", err)
	}
	return f, nil
}

// packed reads a msgpack value of one kind, and reports any damage.
func (w *walker) packed(path string, kind msgpack.Kind, what string) file {
	f, err := readPacked(path)
	if err == nil && msgpack.KindOf(f.content) != kind {
		f, err = file{path: path}, errors.New("it does not hold "+what)
	}
	if err != nil {
		w.damaged(path, err)
	}
	return f
}

// line reads a file of one line, without what an editor may have added.
func (w *walker) line(path string) file {
	f, err := readFile(path)
	if err != nil {
		w.damaged(path, err)
		return f
	}
	f.content = bytes.TrimRight(bytes.TrimPrefix(f.content, []byte("\ufeff")), "\r\n")
	return f
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
