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
	case !result.IsReturn(f.content):
		f.content = msgpack.Set(nil, "return", f.content)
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
		f.content = j.withEchoes(f.content, minion)
	}
	if out := j.packed(filepath.Join(dir, "out.p"), msgpack.Str, "the name of an outputter"); out.content != nil {
		f.content = msgpack.Set(f.content, "out", out.content)
	}
	j.record(subjects.Return, minion, f, j.returned(f))
}

// withEchoes adds what a minion echoed and the cache dropped. Verdicts and
// redaction both go by a return's function.
func (j *job) withEchoes(data []byte, minion string) []byte {
	entries := [][]byte{msgpack.FromText("jid"), msgpack.FromText(j.jid), msgpack.FromText("id"), msgpack.FromText(minion)}
	for _, echo := range [][2]string{{"fun", "fun"}, {"arg", "fun_args"}, {"user", "user"}} {
		value := msgpack.Get(j.load.content, echo[0])
		if value == nil && echo[0] != "arg" {
			value = msgpack.Get(result.Envelope(data), echo[0])
		}
		if value != nil {
			entries = append(entries, msgpack.FromText(echo[1]), value)
		}
	}
	for key, value := range msgpack.Pairs(data) {
		entries = append(entries, key, value)
	}
	return msgpack.MapOf(entries...)
}

// returned dates a return by its file, but no later than the job's end.
func (j *job) returned(f file) time.Time {
	if end := j.facts.EndTime(); !end.IsZero() && end.Before(f.modified) {
		return end
	}
	return f.modified
}
