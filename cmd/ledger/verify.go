package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/api/client"
	"jobledger/internal/encoding/input"
	"jobledger/internal/history"
	"jobledger/internal/storage/format"
)

// A verification is the checkpoints that an auditor brings.
type verification struct {
	files []string
	key   string
}

// readKey returns a public key that is given as it is, or as its file.
func readKey(given string) string {
	if text, err := os.ReadFile(given); err == nil {
		given = string(input.Text(text))
	}
	return strings.TrimSpace(given)
}

func (a *app) verify(ctx context.Context, c *client.Client, v verification, backupDir string) error {
	var texts []string
	var serverKey string
	switch {
	case backupDir != "":
		contents, _, err := history.ReadBackup(ctx, history.BackupIn(backupDir))
		if err != nil {
			return err
		}
		// With a key of the auditor's and nothing else to try it on, the backup itself must be signed by it.
		if _, err := format.OpenCheckpoint([]byte(contents.Checkpoint), readKey(v.key)); v.key != "" && v.files == nil && err != nil {
			return signatureFailure("the backup's checkpoint", err)
		}
		texts, serverKey = []string{contents.Checkpoint}, contents.PublicKey
	case v.key != "" && v.files == nil:
		return usage("--key checks the signature of a --checkpoint: give one")
	case v.files != nil:
		status, err := c.Status(ctx)
		serverKey = status.PublicKey
		if err != nil {
			return err
		}
	}
	for _, file := range v.files {
		text, err := a.readCheckpoint(file, v.key, serverKey)
		texts = append(texts, text)
		if err != nil {
			return err
		}
	}

	report, err := c.Verify(ctx, texts)
	if err = a.show(report, err, func() { a.screen.Report(report) }); err != nil || report.OK {
		return err
	}
	return api.Errorf(kindFailed, "damaged: %s; see docs/how-to/damage.md for the way back", report.Damage[0].Message)
}

// readCheckpoint checks a checkpoint's signature against the auditor's key, or
// else against the ledger's own if it claims to be by that.
func (a *app) readCheckpoint(file, key, serverKey string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", api.Errorf(api.Invalid, "%v: give a file that 'ledger checkpoint' wrote", err)
	}
	c, err := format.ParseCheckpoint(text)
	switch {
	case err != nil:
	case key != "":
		_, err = format.OpenCheckpoint(text, readKey(key))
	case c.Origin == format.OriginOf(serverKey):
		_, err = format.OpenCheckpoint(text, serverKey)
	default:
		a.notef("%s is signed by another key than this server's, as after a restore, or where a cluster's servers do not share one checkpoint.key; check its signature with --key", file)
	}
	if err != nil {
		return "", signatureFailure(file, err)
	}
	return string(input.Text(text)), nil
}

func signatureFailure(what string, err error) error {
	kind := api.Invalid
	if errors.Is(err, format.ErrSignature) {
		kind = kindFailed
	}
	return api.Errorf(kind, "%s: %v", what, err)
}
