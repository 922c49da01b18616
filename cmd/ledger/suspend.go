package main

import (
	"os"
	"os/signal"
	"syscall"

	"jobledger/internal/daemon"
)

// visit makes Ctrl-Z give up v's directory before it suspends the process,
// which would otherwise block every other command.
func (a *app) visit(v *daemon.LocalClient) {
	if a.visitor.Swap(v) != nil || signal.Ignored(syscall.SIGTSTP) {
		return
	}
	suspend, resume := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(suspend, syscall.SIGTSTP)
	go func() {
		for range suspend {
			a.visitor.Load().Aside(func() {
				signal.Notify(resume, syscall.SIGCONT)
				defer signal.Stop(resume)
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
				<-resume
			})
		}
	}()
}
