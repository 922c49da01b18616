package archive

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
)

const healedPrefix = "healed."

// A Healing is the last time that a NATS server had lost something which others still had.
type Healing struct {
	Server string    `json:"server"`
	What   string    `json:"what"`
	At     time.Time `json:"at"`
}

// NoteHealing keeps a healing where every server sees it.
func (s *Store) NoteHealing(ctx context.Context, h Healing) error {
	value, _ := json.Marshal(h) // always encodes
	_, err := s.kv.Put(ctx, healedPrefix+hex.EncodeToString([]byte(h.Server)), value)
	return err
}

// Healings returns those that were noted when the manifest was last asked for.
func (s *Store) Healings() (all []Healing) {
	for _, entry := range s.kv.Known() {
		var h Healing
		if strings.HasPrefix(entry.Key(), healedPrefix) && json.Unmarshal(entry.Value(), &h) == nil {
			all = append(all, h)
		}
	}
	return all
}
