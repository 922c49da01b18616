package history

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"jobledger/internal/auth"
	"jobledger/internal/storage/archive"
	"jobledger/internal/storage/eventlog"
	"jobledger/internal/storage/format"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
)

// A Backup is what a backup's manifest says.
type Backup struct {
	*archive.Manifest
	// Checkpoint is the signed head of the events in it.
	Checkpoint string `json:"checkpoint"`
	PublicKey  string `json:"public_key"`
	// LastJID is at or above every JID that had been issued.
	LastJID string `json:"last_jid"`
	// LostBodies are the events whose large body the ledger had lost.
	LostBodies []uint64 `json:"lost_bodies,omitempty"`
	Sealed
	// access is what [ReadBackup] has found in Sealed, or nil.
	access *access
}

// DescribeBackup archives all that a ledger has, and returns the manifest of its backup.
func DescribeBackup(ctx context.Context, log *eventlog.Log, views *projections.Store, signer *format.Signer, jids *jid.Allocator, tokens *auth.Store, rules ledger.Redaction) ([]byte, error) {
	// Tokens come first, so that the events have all of them, and any revocation that they lack.
	saved, err := tokens.Save(ctx)
	if err != nil {
		return nil, err
	}
	text, err := log.BackupFile(ctx, archive.BackupManifest)
	if err != nil {
		return nil, err
	}
	c := Backup{PublicKey: signer.PublicKey, Sealed: access{saved, rules}.seal()}
	if c.Manifest, err = archive.Parse(text); err != nil {
		return nil, err
	}
	head, err := HeadAt(ctx, log, views, c.Through())
	if err != nil {
		return nil, err
	}
	if c.LastJID, err = jids.Next(ctx); err != nil {
		return nil, err
	}
	c.Checkpoint = signer.Sign(head)
	return json.MarshalIndent(c, "", "\t")
}

// ReadBackup returns a backup's contents, and the head that they claim.
func ReadBackup(ctx context.Context, files ledger.Files) (Backup, format.TreeHead, error) {
	// The ledger has the last word on what is a backup, and of which format.
	var text []byte
	_, err := eventlog.OpenBackup(ctx, func(ctx context.Context, name string) (_ []byte, err error) {
		text, err = files(ctx, name)
		return text, err
	})
	if err != nil {
		return Backup{}, format.TreeHead{}, err
	}
	var c Backup
	var signed format.Checkpoint
	if err = json.Unmarshal(text, &c); err == nil {
		signed, err = format.OpenCheckpoint([]byte(c.Checkpoint), c.PublicKey)
	}
	if err == nil {
		_, err = jid.Parse(c.LastJID)
	}
	if err == nil {
		c.access, err = c.open()
	}
	if err != nil {
		return c, signed.TreeHead, fmt.Errorf("%w: %s is altered: %w", ledger.ErrDamaged, archive.BackupManifest, err)
	}
	return c, signed.TreeHead, nil
}

// names returns the files of a backup, in the order in which a restore asks.
func (c Backup) names() (names []string) {
	for _, s := range c.Segments {
		names = append(names, archive.SegmentFile(s.Object))
		for _, seq := range s.Bodies {
			if !slices.Contains(c.LostBodies, seq) {
				names = append(names, archive.BodyFile(seq))
			}
		}
	}
	return names
}

// Lost counts the events and large bodies that the ledger had lost.
func (c Backup) Lost() uint64 {
	lost := uint64(len(c.LostBodies))
	for _, s := range c.Segments {
		lost += s.Lost
	}
	return lost
}

// BackupIn returns the files of a directory.
func BackupIn(dir string) ledger.Files {
	return func(_ context.Context, name string) ([]byte, error) {
		return os.ReadFile(filepath.Join(dir, filepath.FromSlash(name)))
	}
}
