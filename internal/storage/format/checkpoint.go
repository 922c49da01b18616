package format

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"jobledger/internal/encoding/input"
	"jobledger/internal/storage/datadir"
)

// A Signer signs for one ledger. The name of its key is the checkpoints' origin.
type Signer struct {
	// PublicKey is the key that checks its signatures.
	PublicKey string
	signer    note.Signer
}

// LoadSigner returns the signer of a data directory, whose key the first call creates.
func LoadSigner(dir string) (*Signer, error) {
	path := filepath.Join(dir, datadir.SigningKey)
	private, public, _ := note.GenerateKey(rand.Reader, "ledger/"+strings.ToLower(rand.Text())) // never fails
	text, err := datadir.ReadOrCreate(path, private+"\n"+public+"\n")
	if err != nil {
		return nil, err
	}
	if keys := strings.Fields(string(text)); len(keys) == 2 {
		if signer, err := note.NewSigner(keys[0]); err == nil {
			s := &Signer{PublicKey: keys[1], signer: signer}
			if _, err := OpenCheckpoint([]byte(s.Sign(TreeHead{})), s.PublicKey); err == nil {
				return s, nil
			}
		}
	}
	return nil, fmt.Errorf("%s is damaged: restore it, or delete it to sign with a new key", path)
}

// Sign returns the checkpoint of a head.
func (s *Signer) Sign(head TreeHead) string {
	// tlog.FormatTree would write Go's own origin.
	signed, _ := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", s.signer.Name(), head.Size, head.Root)}, s.signer) // the text is valid
	return string(signed)
}

// A Checkpoint is a head, and the ledger that it claims to be of.
//
// It is stored in the C2SP format: a signed note whose lines are an origin, a size and a root.
type Checkpoint struct {
	Origin string
	TreeHead
}

var (
	// ErrSignature reports a checkpoint that a key did not sign.
	ErrSignature = errors.New("its signature is not this key's: the checkpoint was altered, or is another ledger's")
	// ErrKey reports text that is no public key.
	ErrKey = errors.New("the key is not one that 'ledger checkpoint --public-key' prints")

	errForm = errors.New("it is not a checkpoint: give a file that 'ledger checkpoint' wrote")
)

// clean undoes what mail and editors do to a note, whose signature covers every byte.
func clean(text []byte) []byte {
	var lines [][]byte
	for line := range bytes.Lines(bytes.TrimSpace(input.Text(text))) {
		lines = append(lines, bytes.TrimSpace(line))
	}
	return append(bytes.Join(lines, []byte("\n")), '\n')
}

// ParseCheckpoint reads a checkpoint, and checks no signature.
func ParseCheckpoint(text []byte) (Checkpoint, error) {
	lines := strings.Split(string(clean(text)), "\n")
	if len(lines) < 5 {
		return Checkpoint{}, errForm
	}
	size, badSize := strconv.ParseUint(lines[1], 10, 62)
	root, badRoot := tlog.ParseHash(lines[2])
	if badSize != nil || badRoot != nil {
		return Checkpoint{}, errForm
	}
	return Checkpoint{lines[0], TreeHead{Size: size, Root: root}}, nil
}

// OpenCheckpoint reads a checkpoint, and checks that a public key signed it.
func OpenCheckpoint(text []byte, publicKey string) (Checkpoint, error) {
	verifier, err := note.NewVerifier(publicKey)
	if err != nil {
		return Checkpoint{}, ErrKey
	}
	c, err := ParseCheckpoint(text)
	if err != nil {
		return c, err
	}
	if _, err := note.Open(clean(text), note.VerifierList(verifier)); err != nil || c.Origin != verifier.Name() {
		return c, ErrSignature
	}
	return c, nil
}

// OriginOf returns the origin of the checkpoints that a public key checks.
func OriginOf(publicKey string) string {
	origin, _, _ := strings.Cut(publicKey, "+")
	return origin
}
