package saltimport

import (
	"crypto"
	_ "crypto/md5" // each hash_type that Salt allows
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"

	"jobledger/internal/result"
	"jobledger/jid"
	"jobledger/subjects"
)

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
