package embedded

import (
	"testing"
	"time"
)

func TestSyncsAlwaysUnlessRelaxed(t *testing.T) {
	for _, interval := range []time.Duration{0, time.Second} {
		s, err := Start(t.TempDir(), Options{SyncInterval: interval})
		if err != nil {
			t.Fatal(err)
		}
		if cfg := s.current.Load().JetStreamConfig(); cfg.SyncAlways != (interval == 0) || interval != 0 && cfg.SyncInterval != interval {
			t.Errorf("interval %s: %+v", interval, cfg)
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}
}
