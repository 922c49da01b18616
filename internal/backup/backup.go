// Package backup keeps a directory equal to a ledger's archive, and puts such a
// directory back.
package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"jobledger/internal/archive"
	"jobledger/internal/checkpoint"
	"jobledger/internal/config"
	"jobledger/internal/inside"
	"jobledger/internal/merkle"
	"jobledger/internal/token"
	"jobledger/jid"
	"jobledger/ledger"
	"jobledger/projections"
)

// Contents are what a backup's manifest says.
type Contents struct {
	*archive.Manifest
	// Checkpoint is the signed head of the events in it.
	Checkpoint string `json:"checkpoint"`
	PublicKey  string `json:"public_key"`
	// LastJID is at or above every JID that had been issued.
	LastJID string `json:"last_jid"`
	// LostBodies are the events whose large body the ledger had lost.
	LostBodies []uint64 `json:"lost_bodies,omitempty"`
	Sealed
}

// Describe archives all that a ledger has, and returns the manifest of its backup.
func Describe(ctx context.Context, log *ledger.Log, views *projections.Store, signer *checkpoint.Signer, jids *jid.Allocator, tokens *token.Store) ([]byte, error) {
	// Tokens come first, so that the events have all of them, and any revocation that they lack.
	saved, err := tokens.Save(ctx)
	if err != nil {
		return nil, err
	}
	text, err := log.Inside(inside.Key{}).BackupFile(ctx, archive.BackupManifest)
	if err != nil {
		return nil, err
	}
	c := Contents{PublicKey: signer.PublicKey, Sealed: access{saved, config.Redaction(log.Inside(inside.Key{}).Redaction())}.seal()}
	if c.Manifest, err = archive.Parse(text); err != nil {
		return nil, err
	}
	head, err := merkle.At(ctx, log, views, c.Through())
	if err != nil {
		return nil, err
	}
	if c.LastJID, err = jids.Next(ctx); err != nil {
		return nil, err
	}
	c.Checkpoint = signer.Sign(head)
	return json.MarshalIndent(c, "", "\t")
}

// Read returns a backup's contents, and the head that they claim.
func Read(ctx context.Context, files ledger.Files) (Contents, merkle.Head, error) {
	// The ledger has the last word on what is a backup, and of which format.
	var text []byte
	_, err := ledger.OpenBackup(ctx, func(ctx context.Context, name string) (_ []byte, err error) {
		text, err = files(ctx, name)
		return text, err
	})
	if err != nil {
		return Contents{}, merkle.Head{}, err
	}
	var c Contents
	var signed checkpoint.Checkpoint
	if err = json.Unmarshal(text, &c); err == nil {
		signed, err = checkpoint.Open([]byte(c.Checkpoint), c.PublicKey)
	}
	if err == nil {
		_, err = jid.Parse(c.LastJID)
	}
	if err == nil {
		_, err = c.open()
	}
	if err != nil {
		return c, signed.Head, fmt.Errorf("%w: %s is altered: %w", ledger.ErrDamaged, archive.BackupManifest, err)
	}
	return c, signed.Head, nil
}

// names returns the files of a backup, in the order in which a restore asks.
func (c Contents) names() (names []string) {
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
func (c Contents) Lost() uint64 {
	lost := uint64(len(c.LostBodies))
	for _, s := range c.Segments {
		lost += s.Lost
	}
	return lost
}

// In returns the files of a directory.
func In(dir string) ledger.Files {
	return func(_ context.Context, name string) ([]byte, error) {
		return os.ReadFile(filepath.Join(dir, filepath.FromSlash(name)))
	}
}
