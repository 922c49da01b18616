package saltimport

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/subjects"
)

// readReturn reads one minion's directory. If the job's load is that minion's
// return, it is the whole of which the directory has a part.
func (j *job) readReturn(minion string, whole file) {
	dir := filepath.Join(j.dir, minion)
	f, err := readPacked(filepath.Join(dir, "return.p"))
	switch {
	case errors.Is(err, fs.ErrNotExist) && whole.content == nil && exists(dir):
		j.damaged(dir, errors.New("it has no return.p"))
	case err != nil:
		j.damaged(f.path, err)
	case result.Decode(subjects.Return, f.content).Value == nil:
		f.content = msgpack.Set(nil, result.ValueKey, f.content)
	}
	switch {
	case whole.content != nil && f.content == nil:
		f = whole
	case whole.content != nil:
		for key, value := range msgpack.Pairs(f.content) {
			whole.content = msgpack.Set(whole.content, msgpack.Text(key), value)
		}
		f.content = whole.content
	case f.content == nil:
		return
	default:
		f.content = result.Decode(subjects.Return, f.content).WithEchoes(j.asked, j.jid, minion)
	}
	if out := j.packed(filepath.Join(dir, "out.p"), msgpack.Str, "the name of an outputter"); out.content != nil {
		f.content = msgpack.Set(f.content, result.OutputterKey, out.content)
	}
	j.record(subjects.Return, minion, f, j.returned(f))
}

// returned dates a return by its file, but no later than the job's end.
func (j *job) returned(f file) time.Time {
	if end := j.facts.EndTime(); !end.IsZero() && end.Before(f.modified) {
		return end
	}
	return f.modified
}
