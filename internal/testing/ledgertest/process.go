package ledgertest

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Process is a program that can be started again. Its output is added to the file Log.
type Process struct {
	Argv, Env []string
	Log       string
	cmd       *exec.Cmd
}

// Start starts it, and does not wait for it to be ready.
func (p *Process) Start() {
	log := Must(os.OpenFile(p.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer log.Close()
	p.cmd = exec.Command(p.Argv[0], p.Argv[1:]...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = p.Env, log, log
	Check(p.cmd.Start())
}

// Signal signals it, unless it has ended.
func (p *Process) Signal(s os.Signal) { _ = p.cmd.Process.Signal(s) }

// End signals it, and waits until it has ended.
func (p *Process) End(s os.Signal) {
	p.Signal(s)
	_ = p.cmd.Wait()
}

// PeakMiB returns the most memory that it has had resident. It needs Linux.
func (p *Process) PeakMiB() float64 {
	status := Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)))
	return float64(Must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])))) / 1024
}

// CPU returns the processor time that it has used. It needs Linux.
func (p *Process) CPU() time.Duration {
	_, after, _ := strings.Cut(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid)))), ") ")
	fields := strings.Fields(after)
	return time.Duration(Must(strconv.Atoi(fields[11]))+Must(strconv.Atoi(fields[12]))) * time.Second / 100
}
