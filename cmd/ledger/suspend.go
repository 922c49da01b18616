package main

import (
	"os"
	"os/signal"
	"syscall"

	"jobledger/internal/daemon"
)

// releaseOnSuspend makes Ctrl-Z give up the data directory before it suspends the process,
// which would otherwise block every other command.
func (a *app) releaseOnSuspend(local *daemon.LocalClient) {
	if a.local.Swap(local) != nil || signal.Ignored(syscall.SIGTSTP) {
		return
	}
	suspend, resume := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(suspend, syscall.SIGTSTP)
	go func() {
		for range suspend {
			a.local.Load().WhileReleased(func() {
				signal.Notify(resume, syscall.SIGCONT)
				defer signal.Stop(resume)
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
				<-resume
			})
		}
	}()
}
