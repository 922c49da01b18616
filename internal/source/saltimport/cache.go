package saltimport

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"jobledger/ledger"
)

// A Cache is the jobs directory of a local_cache.
//
// A job is <2 hex>/<rest of the hash of its JID>/, with these entries:
//
//	jid, endtime           text
//	nocache                an empty marker
//	.load.p                msgpack: the publish, or a return in its place
//	.minions[.<syndic>].p  msgpack: a list of ids
//	<minion>/return.p      msgpack: {return, retcode, success}, or once a bare value
//	<minion>/out.p         msgpack: the name of an outputter
//
// It holds one file at a time, and may be read beside a master that writes there.
type Cache struct {
	Dir    string
	shards []string
}

// A CacheItem is a record, or the reason why a file gives none.
type CacheItem struct {
	Path   string
	Record ledger.Record
	Err    error
	// Done is the share of the cache that came before it.
	Done float64
}

var shardName = regexp.MustCompile(`^[0-9a-f]{2}$`)

// OpenCache finds the cache in dir, which is the jobs directory or one above it.
func OpenCache(dir string) (Cache, error) {
	for _, below := range []string{"jobs", "master/jobs", "."} {
		c := Cache{Dir: filepath.Join(dir, below)}
		listed, err := os.ReadDir(c.Dir)
		if errors.Is(err, fs.ErrPermission) {
			return c, fmt.Errorf("%w: run as the master's user", err)
		}
		for _, entry := range listed {
			if shardName.MatchString(entry.Name()) {
				c.shards = append(c.shards, entry.Name())
			}
		}
		if abs, _ := filepath.Abs(c.Dir); c.shards != nil || err == nil && len(listed) == 0 && filepath.Base(abs) == "jobs" {
			return c, nil
		}
	}
	return Cache{}, fmt.Errorf("%s holds no local_cache: give the master's cachedir, such as /var/cache/salt/master, or its jobs directory", dir)
}

// Items yields each job's records, with its load first, and goes on after damage.
func (c Cache) Items() iter.Seq[CacheItem] {
	return func(yield func(CacheItem) bool) {
		w := &walker{yield: yield}
		for i, shard := range c.shards {
			w.done = float64(i) / float64(len(c.shards))
			for entry := range w.entries(filepath.Join(c.Dir, shard)) {
				if dir := filepath.Join(c.Dir, shard, entry.Name()); isDir(dir, entry) {
					w.readJob(dir)
				}
			}
		}
	}
}

// A walker hands on items until its consumer has had enough.
type walker struct {
	yield   func(CacheItem) bool
	done    float64
	stopped bool
}

func (w *walker) emit(item CacheItem) {
	item.Done = w.done
	w.stopped = w.stopped || !w.yield(item)
}

// damaged reports a file, unless it is absent: most are optional, and the
// master deletes old jobs at any time.
func (w *walker) damaged(path string, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	w.emit(CacheItem{Path: path, Err: err})
}

// entries lists a directory of any size, a part at a time.
func (w *walker) entries(dir string) iter.Seq[fs.DirEntry] {
	return func(yield func(fs.DirEntry) bool) {
		f, err := os.Open(dir)
		if err == nil {
			defer f.Close()
		}
		for err == nil && !w.stopped {
			var part []fs.DirEntry
			part, err = f.ReadDir(1000)
			if slices.ContainsFunc(part, func(entry fs.DirEntry) bool { return w.stopped || !yield(entry) }) {
				return
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			w.damaged(dir, err)
		}
	}
}

// isDir follows a link, as Salt does.
func isDir(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
