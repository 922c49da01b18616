package localjob

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"jobledger/ledger"
)

const (
	// maxOutput is how much of a command's output is recorded. All is passed on.
	maxOutput = ledger.MaxData - 4<<20
	// linger is how long a pipe may stay silent once the command has ended. A
	// daemon that it started may hold the pipe for ever.
	linger = time.Second
)

// A process is a command whose output is passed on and kept.
type process struct {
	pipes   []*os.File
	copying sync.WaitGroup
	ended   atomic.Bool

	mu       sync.Mutex
	output   strings.Builder
	dropped  int
	writeErr error
}

// run returns the command's exit code as a shell would.
func (p *process) run(cmd *exec.Cmd, stdout, stderr io.Writer) int {
	signals := make(chan os.Signal, 4)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) { // as under nohup, which the command must inherit
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)

	if err := p.start(cmd, stdout, stderr); err != nil {
		p.copying.Wait()
		_, _ = fmt.Fprintf(io.MultiWriter(&p.output, stderr), "ledger: %v\n", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return 127
		}
		return 126
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its state says more than its error
		p.ended.Store(true)
		for _, pipe := range p.pipes {
			_ = pipe.SetReadDeadline(time.Now().Add(linger))
		}
		p.copying.Wait()
		close(done)
	}()
	for {
		select {
		case sig := <-signals:
			p.pass(cmd, sig)
		case <-done:
			status := cmd.ProcessState.Sys().(syscall.WaitStatus)
			if status.Signaled() {
				return 128 + int(status.Signal())
			}
			return status.ExitStatus()
		}
	}
}

// start gives both streams one pipe if they go to one place, which keeps their order.
func (p *process) start(cmd *exec.Cmd, stdout, stderr io.Writer) error {
	targets := []io.Writer{stdout, stderr}
	if sameFile(stdout, stderr) {
		targets = targets[:1]
	}
	for i, to := range targets {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer w.Close()
		cmd.Stderr = w
		if i == 0 {
			cmd.Stdout = w
		}
		p.pipes = append(p.pipes, r)
		p.copying.Go(func() { p.copy(to, r) })
	}
	return cmd.Start()
}

func sameFile(a, b io.Writer) bool {
	var infos []fs.FileInfo
	for _, w := range []io.Writer{a, b} {
		if f, ok := w.(*os.File); ok {
			if info, err := f.Stat(); err == nil {
				infos = append(infos, info)
			}
		}
	}
	return len(infos) == 2 && os.SameFile(infos[0], infos[1])
}

// copy closes the pipe when it cannot pass output on, so the command notices.
func (p *process) copy(to io.Writer, pipe *os.File) {
	defer pipe.Close()
	for buf := make([]byte, 32<<10); ; {
		if p.ended.Load() {
			_ = pipe.SetReadDeadline(time.Now().Add(linger))
		}
		n, err := pipe.Read(buf)
		if err != nil {
			return
		}
		p.mu.Lock()
		kept := min(n, maxOutput-p.output.Len())
		p.output.Write(buf[:kept])
		p.dropped += n - kept
		p.mu.Unlock()
		if _, err := to.Write(buf[:n]); err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			if !errors.Is(err, syscall.EPIPE) {
				p.writeErr = err
			}
			return
		}
	}
}

// pass hands a signal to the command, or stops waiting for what it left behind.
func (p *process) pass(cmd *exec.Cmd, sig os.Signal) {
	switch typed := sig == syscall.SIGINT || sig == syscall.SIGQUIT; {
	case p.ended.Load():
		for _, pipe := range p.pipes {
			_ = pipe.Close()
		}
	case !typed || !InForeground():
		_ = cmd.Process.Signal(sig) // it may have just ended
	}
}

// InForeground reports whether a terminal sends its signals to this process
// group, and so to the command as well.
func InForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
