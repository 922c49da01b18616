package doctor

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"jobledger/internal/api"
)

//go:embed probe.py
var probe string

// probeTime allows for a Salt that has yet to be compiled, and for servers that hang.
const probeTime = 2 * time.Minute

var pythonShebang = regexp.MustCompile(`^#! *(/\S*python\S*)`)

// pythonOf returns the Python that runs one of Salt's commands. Those of Salt's own
// packages, and of some virtualenvs, are shell scripts that start a Python beside them.
func pythonOf(command string) (string, error) {
	path, err := filepath.EvalSymlinks(command)
	if err != nil {
		return "", err
	}
	script, err := os.ReadFile(path)
	if err != nil {
		return "", err
	} else if m := pythonShebang.FindSubmatch(script); m != nil {
		return string(m[1]), nil
	}
	for _, beside := range []string{"bin/python3", "python3"} {
		if python, err := exec.LookPath(filepath.Join(filepath.Dir(path), beside)); err == nil {
			return python, nil
		}
	}
	return "", fmt.Errorf("%s does not say which Python it uses", command)
}

func runProbe(ctx context.Context, python, config string) (s saltSetup, _ error) {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, python, "-B", "-c", probe, api.Version, config)
	cmd.Dir = "/" // Python imports from its working directory, and this runs as root
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && len(failed.Stderr) > 0 {
		return s, errors.New(complaint(string(failed.Stderr)))
	} else if err != nil {
		return s, err
	}
	err = json.Unmarshal(out, &s)
	return s, err
}

// complaint returns the exception of a traceback, or else all that Salt has logged.
func complaint(stderr string) string {
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	for i := len(lines) - 1; i > 0; i-- {
		if strings.HasPrefix(lines[i], "  File ") {
			lines = lines[i+1:]
			for len(lines) > 1 && strings.HasPrefix(lines[0], " ") {
				lines = lines[1:]
			}
			break
		}
	}
	return strings.Join(strings.Fields(strings.Join(lines, " ")), " ")
}
