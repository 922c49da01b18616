package doctor

import (
	"context"
	"os/exec"
	"strings"

	"jobledger/internal/api"
)

// examineService finds a service that runs now, and would not after a reboot.
func examineService(ctx context.Context) []api.Check {
	out, _ := exec.CommandContext(ctx, "systemctl", "show", "--property=ActiveState,UnitFileState", "ledger.service").Output() // systemd need not be there
	if state := string(out); strings.Contains(state, "ActiveState=active") && strings.Contains(state, "UnitFileState=disabled") {
		return []api.Check{wrong("service", "Run: systemctl enable ledger", "The service runs, but will not start when this host does.")}
	}
	return nil
}
