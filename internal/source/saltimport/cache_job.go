package saltimport

import (
	"crypto"
	_ "crypto/md5" // each hash_type that Salt allows
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/subjects"
)

// A job is one job's directory, while it is read.
type job struct {
	*walker
	dir, jid string
	load     file
	asked    *result.Payload // the load, decoded
	facts    result.CacheFacts
}

const endTimeLayout = "2006, Jan 02 15:04:05.000000"

func (w *walker) readJob(dir string) {
	j := &job{walker: w, dir: dir, load: w.packed(filepath.Join(dir, ".load.p"), msgpack.Map, "a load")}
	j.asked = result.Decode(subjects.Publish, j.load.content)
	j.jid = j.findJID()
	if j.jid == "" {
		for minion := range j.minions() {
			w.damaged(filepath.Join(dir, minion), errors.New("no file of this job has its JID, so the return belongs nowhere"))
		}
		if j.load.content != nil {
			w.damaged(j.load.path, errors.New("no file of this job has its JID"))
		}
		return
	}
	j.facts = result.CacheFacts{End: j.endTime(), NoLoad: j.load.content == nil, NoCache: exists(filepath.Join(dir, "nocache"))}
	j.facts.BadLoad = j.facts.NoLoad && exists(j.load.path)
	if j.facts.NoCache {
		j.record(subjects.NoCache, "", file{path: filepath.Join(dir, "nocache")}, j.began(j.load))
	}
	standIn := j.readLoad()
	for entry := range w.entries(dir) {
		name := entry.Name()
		syndic, listed := strings.CutPrefix(name, ".minions.")
		if syndic, packed := strings.CutSuffix(syndic, ".p"); listed && packed && !entry.IsDir() {
			j.expect(j.minionList(name), syndic)
		} else if name != standIn && isDir(filepath.Join(dir, name), entry) {
			j.readReturn(name, file{})
		}
	}
}

// readLoad records the load and the minions that it expects. If the load is a
// return, it returns whose.
func (j *job) readLoad() (minion string) {
	expected := j.minionList(".minions.p")
	minion = j.asked.Minion
	switch {
	case j.load.content == nil:
	case j.asked.Value == nil:
		load := j.load
		load.content = msgpack.Set(load.content, result.MinionsKey, expected.content)
		j.record(subjects.Publish, "", load, j.began(load))
		return ""
	case minion != filepath.Base(minion) || minion == "." || minion == "..":
		j.damaged(j.load.path, errors.New("it holds a return without a minion's id"))
	default:
		j.readReturn(minion, j.load)
		if j.asked.TargetsItself && slices.Equal(expected.content, msgpack.List(msgpack.FromText(minion))) {
			return minion // the return implies as much
		}
	}
	j.expect(expected, "")
	return minion
}

func (j *job) minionList(name string) file {
	const what = "a list of minions"
	f := j.packed(filepath.Join(j.dir, name), msgpack.Array, what)
	for id := range msgpack.Items(f.content) {
		if msgpack.Text(id) == "" {
			j.damaged(f.path, errors.New("it does not hold "+what))
			return file{}
		}
	}
	return f
}

// minions yields the ids that have a directory in the job's.
func (j *job) minions() iter.Seq[string] {
	return func(yield func(string) bool) {
		for entry := range j.entries(j.dir) {
			if isDir(filepath.Join(j.dir, entry.Name()), entry) && !yield(entry.Name()) {
				return
			}
		}
	}
}

func (j *job) endTime() string {
	f := j.line(filepath.Join(j.dir, "endtime"))
	if f.content == nil {
		return ""
	}
	end, err := time.Parse(endTimeLayout, string(f.content))
	if err != nil {
		j.damaged(f.path, errors.New("it does not hold a time such as "+endTimeLayout))
		return ""
	}
	return end.Format(time.RFC3339Nano)
}

// began returns the time in the JID, or else that of a file. A copy of a cache
// may have lost the times of its files.
func (j *job) began(f file) time.Time {
	if at, err := jid.Parse(j.jid); err == nil && at.Before(time.Now().Add(24*time.Hour)) {
		return at
	}
	return f.modified
}

func (j *job) record(kind subjects.Kind, minion string, f file, occurred time.Time) {
	j.emit(CacheItem{Path: f.path, Record: ledger.Record{Kind: kind, JID: j.jid, Minion: minion, Occurred: occurred, Data: j.facts.AddTo(f.content)}})
}

func (j *job) expect(list file, syndic string) {
	if msgpack.Len(list.content) == 0 {
		return
	}
	list.content = msgpack.Set(nil, result.MinionsKey, list.content)
	if syndic != "" {
		list.content = msgpack.Set(list.content, result.SyndicKey, msgpack.FromText(syndic))
	}
	j.record(subjects.Expect, "", list, j.began(list))
}

// findJID returns the JID of a job's directory. Some jobs have no jid file, and
// a cut one looks like any other JID, so the directory's name has the last word.
func (j *job) findJID() string {
	named := j.line(filepath.Join(j.dir, "jid"))
	inFile, inLoad := string(named.content), j.asked.JID
	for _, id := range []string{inFile, inLoad} {
		if j.isNamedFor(id) {
			if id != inFile && named.content != nil {
				j.damaged(named.path, errors.New("it does not hold this job's JID, so that of the load is taken"))
			}
			return id
		}
	}
	for minion := range j.minions() {
		f, _ := readPacked(filepath.Join(j.dir, minion, "return.p")) // reported when its turn comes
		if id := result.Decode(subjects.Return, f.content).JID; j.isNamedFor(id) {
			return id
		}
		break // a runner has one return
	}
	// The directory was renamed, or has a hash that is not known here.
	if _, err := jid.Parse(inFile); err == nil {
		return inFile
	}
	return inLoad
}

func (j *job) isNamedFor(id string) bool {
	name := filepath.Base(filepath.Dir(j.dir)) + filepath.Base(j.dir)
	hashes := []crypto.Hash{crypto.SHA256, crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA384, crypto.SHA512}
	return id != "" && slices.ContainsFunc(hashes, func(hash crypto.Hash) bool {
		h := hash.New()
		h.Write([]byte(id))
		return hex.EncodeToString(h.Sum(nil)) == name
	})
}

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
