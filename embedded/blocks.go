package embedded

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"jobledger/internal/storage/datadir"
)

// damagedBlocks returns the blocks under a store directory in which a bad record comes before a sound one.
func damagedBlocks(dir string) (paths []string, _ error) {
	err := eachBlock(dir, func(b block) error {
		if sound, _ := b.parse(); sound.afterDamage {
			paths = append(paths, b.path)
		}
		return nil
	})
	return paths, err
}

// mendBlocks rewrites the damaged blocks of a server that is not running.
//
// Whenever NATS rebuilds the state of a block, as after a crash, it cuts that off at the
// first bad record. One flipped bit would so take every later message with it, even one
// that was acknowledged afterwards.
func mendBlocks(dir string, logger *slog.Logger) error {
	indexes := map[string][]byte{}
	return eachBlock(dir, func(b block) error {
		sound, tail := b.parse()
		if !sound.afterDamage && len(tail) == 0 {
			return nil
		}
		indexPath := filepath.Join(filepath.Dir(b.path), "index.db")
		if _, known := indexes[indexPath]; !known {
			indexes[indexPath], _ = os.ReadFile(indexPath) // absent after a crash
		}
		// NATS cuts off a torn write by itself. A last record that its index knows was whole once.
		stored := len(tail) >= headerSize+checksumSize && bytes.Contains(indexes[indexPath], tail[len(tail)-checksumSize:])
		if !sound.afterDamage && !stored {
			return nil
		}
		content := bytes.Join(sound.records, nil)
		if stored {
			content = append(content, b.erased(sound.next(tail))...) // so that its sequence is not given out again
		}
		if err := os.Remove(indexPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		logger.Error("a damaged record was taken out of a file, to save the others: check the disk", "file", b.path)
		return datadir.Replace(b.path, content)
	})
}

// eachBlock passes over a block that it cannot read: that is for NATS to report.
func eachBlock(dir string, visit func(block) error) error {
	paths, err := fs.Glob(os.DirFS(dir), "jetstream/*/streams/*/msgs/*.blk")
	var content bytes.Buffer
	for i := 0; i < len(paths) && err == nil; i++ {
		path := filepath.Join(dir, paths[i])
		content.Reset()
		if readInto(path, &content) == nil {
			stream := filepath.Base(filepath.Dir(filepath.Dir(path)))
			err = visit(newBlock(path, stream+"-"+strings.TrimSuffix(filepath.Base(path), ".blk"), content.Bytes()))
		}
	}
	return err
}

func readInto(path string, into *bytes.Buffer) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = into.ReadFrom(f)
	return err
}
