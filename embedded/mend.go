package embedded

import (
	"context"
	"fmt"
)

// Mend takes damaged records out of the server's files, which NATS would else cut off at
// such a record. If there are any it starts NATS again, which loses the requests that are
// under way. Every start does the same, so this is for damage that is found later.
func (s *Server) Mend(ctx context.Context) error {
	damaged, err := damagedBlocks(s.cfg.StoreDir)
	if damaged == nil {
		return err
	}
	r := s.run.Load()
	r.fail(fmt.Errorf("the embedded NATS is restarting, since %s is damaged", damaged[0]))
	select {
	case <-r.over.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
