package ansible

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/errs"
	"jobledger/internal/result"
)

// A journal is a run, and the file that has all of its lines.
type journal struct {
	// mu is never held while the ledger is asked.
	mu  sync.Mutex
	run *run
	// file is nil if the run is only in memory, and unkept then says why.
	file   *os.File
	path   string
	unkept error
	// refusal is why some of the run will never be stored.
	refusal error
}

var errInUse = errors.New("another process has the journal")

func lockJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	// Whoever had the lock before may have sent the journal, and deleted it.
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		err = errInUse
	} else {
		_, err = os.Stat(path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &journal{run: newRun(), file: file, path: path}, nil
}

// openJournal reads the journal of a run whose recorder has ended, and so ends that run.
func openJournal(path string) (*journal, error) {
	j, err := lockJournal(path)
	if err != nil {
		return nil, err
	}
	var whole int64
	err = eachLine(j.file, func(text []byte) {
		whole += int64(len(text))
		j.read(text)
	})
	size, _ := j.file.Seek(0, io.SeekCurrent) // all that has been read
	switch {
	case err != nil:
	case j.run.began.IsZero() && (size > 0 || !strings.HasSuffix(path, journalSuffix)):
		err = fmt.Errorf("%s is no journal of jobledger.ansible: name a file under ~/.ansible/ledger", path)
	default: // a crash may have torn the last line
		err = j.file.Truncate(whole)
	}
	if err != nil {
		return nil, errors.Join(err, j.file.Close())
	}
	j.end()
	return j, nil
}

// eachLine leaves out a last line that lacks its end.
func eachLine(r io.Reader, visit func([]byte)) error {
	for lines := bufio.NewReader(r); ; {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(text)
	}
}

// read takes in a line. After one that is damaged, nothing more is believed: a host could seem to have passed.
func (j *journal) read(text []byte) {
	l, err := parseLine(text)
	if err != nil && len(bytes.TrimSpace(text)) > 0 {
		l, j.refusal = line{End: &end{Cut: true}}, fmt.Errorf("a line is damaged: %w", err)
	}
	j.run.add(l)
}

// add takes in a line, and keeps it. A file that lacks a line would make other records, so it is given up.
func (j *journal) add(text []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.read(text)
	if j.file == nil {
		return
	}
	if _, j.unkept = j.file.Write(text); j.unkept != nil {
		j.unkept, j.file = errors.Join(j.unkept, os.Remove(j.path), j.file.Close()), nil
	}
}

// end says that no more lines will come from Ansible.
func (j *journal) end() {
	if !j.view().ended {
		j.add(line{End: &end{Cut: true}}.encode())
	}
}

// view returns the run as it is now. Its hosts must not be read.
func (j *journal) view() run {
	j.mu.Lock()
	defer j.mu.Unlock()
	return *j.run
}

// A request holds at most so many records, and ends with the one that passes so many bytes.
const batchRecords, batchBytes = 100, 4 << 20

// deliver sends the records that are complete, and calls answered whenever the ledger has.
func (j *journal) deliver(ctx context.Context, c *client.Client, answered func()) error {
	for r := j.view(); len(r.unsent) > 0; r = j.view() {
		if r.checkout == nil { // the recorder was killed before it had looked, and the files may have changed since
			j.add(line{Checkout: &checkout{Playbook: checkoutOf(ctx, r.start).Playbook}}.encode())
			continue
		} else if r.jid == "" {
			jid, err := jidFor(ctx, c, r.began)
			if err != nil {
				return err
			}
			answered()
			j.add(line{JID: jid}.encode())
			continue
		}
		var records []api.Record
		for size := 0; len(records) < min(len(r.unsent), batchRecords) && size < batchBytes; {
			records = append(records, r.record(r.unsent[len(records)]))
			size += len(records[len(records)-1].Data)
		}
		if err := j.send(ctx, c, records); err != nil {
			return err
		}
		answered()
	}
	return nil
}

// prompt is how long after its start a run may still take a JID from the ledger.
const prompt = 3 * time.Second

// jidFor makes up the JID of a run that is late, as Salt's unique_jid would. No event is dated
// before a JID that was just issued, so with one of those the run would pass for the newest.
func jidFor(ctx context.Context, c *client.Client, began time.Time) (string, error) {
	if time.Since(began) < prompt {
		jids, err := c.JIDs(ctx, 1)
		if err != nil {
			return "", err
		} else if time.Since(began) < prompt {
			return jids[0], nil
		}
	}
	return fmt.Sprint(result.FormatJID(began), "_", rand.N(1_000_000)), nil
}

// send first syncs the lines that the records follow from, so that no crash can lead to other ones.
func (j *journal) send(ctx context.Context, c *client.Client, records []api.Record) error {
	j.mu.Lock()
	file := j.file
	j.mu.Unlock()
	_ = file.Sync() // without a file, the records are all the more worth sending
	receipts, err := c.AppendBatch(ctx, records)
	if err != nil && api.ErrorOf(err).Kind != api.Limit {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, receipt := range receipts {
		if receipt.Error != nil {
			err = receipt.Error
		}
	}
	if err != nil {
		j.refusal = fmt.Errorf("the ledger has refused a record: %w", err)
	}
	j.run.unsent = j.run.unsent[len(records):]
	return nil
}

// report tells the ledger how far the run has come. The journal does not keep that.
func (j *journal) report(ctx context.Context, c *client.Client) error {
	r := j.view()
	if r.jid == "" || r.ended {
		return nil
	}
	_, err := c.Append(ctx, r.record(r.progress(time.Now())))
	return err
}

// close deletes a journal that the ledger has all of. One of which it cannot have all is set aside, with an error that is [errs.ErrInvalid].
func (j *journal) close() (err error) {
	if j.file == nil {
		return j.refusal
	}
	defer j.file.Close()
	switch {
	case len(j.run.unsent) > 0:
		return j.file.Sync()
	case j.refusal != nil:
		aside := strings.TrimSuffix(j.path, refusedSuffix) + refusedSuffix
		return errors.Join(fmt.Errorf("%w: %s; the run is kept in %s", errs.ErrInvalid, j.refusal.Error(), aside), os.Rename(j.path, aside))
	}
	return os.Remove(j.path)
}
