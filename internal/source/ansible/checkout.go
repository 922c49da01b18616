package ansible

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"jobledger/internal/result"
)

const gitTime = 30 * time.Second

// checkoutOf looks at the files of a run. Outside git, its revision is not known.
func checkoutOf(ctx context.Context, s start) *checkout {
	c := &checkout{Playbook: s.Playbook}
	if s.Playbook == "" {
		return c
	}
	ctx, cancel := context.WithTimeout(ctx, gitTime)
	defer cancel()
	dir := filepath.Dir(s.Playbook)
	var failed bool
	git := func(args ...string) string {
		out, err := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-C", dir}, args...)...).Output()
		failed = failed || err != nil
		return strings.TrimSuffix(string(out), "\n")
	}
	top, prefix := git("rev-parse", "--show-toplevel"), git("rev-parse", "--show-prefix")
	if failed {
		return c
	}
	dir = top
	c.Playbook = path.Join(cmp.Or(repositoryIn(git("config", "--default=", "remote.origin.url")), top), prefix, filepath.Base(s.Playbook))
	commit := git("rev-parse", "--verify", "HEAD")
	edited := git("diff", "--name-only", "--no-renames", "-z", "HEAD") + git("ls-files", "--others", "--exclude-standard", "-z")
	if failed {
		return c
	}
	c.Revision = result.Tree{Commit: commit, Dirty: edited != ""}
	if c.Revision.Dirty {
		c.Revision.Fingerprint = fingerprint(top, strings.Split(strings.TrimSuffix(edited, "\x00"), "\x00"))
	}
	for _, source := range s.Inventory {
		c.Inventory += fingerprint(filepath.Dir(source), []string{filepath.Base(source), "group_vars", "host_vars"})
	}
	return c
}

// server matches what comes before the path in the URL of a remote, which may hold a token.
var server = regexp.MustCompile(`^\w[\w+]*://[^/]*|^[^/]*:`)

// repositoryIn returns the name of a repository, which is the same over ssh and https.
func repositoryIn(url string) string {
	name := server.ReplaceAllString(url, "")
	if name != url && !strings.HasPrefix(url, "file:") {
		name = strings.TrimPrefix(name, "/")
	}
	return strings.TrimSuffix(strings.TrimSuffix(name, "/"), ".git")
}

// maxRead bounds the work for one file. Beyond it, only the size counts.
const maxRead = 1 << 20

// fingerprint differs whenever some files or directories do. One that cannot be read counts by its name.
func fingerprint(dir string, names []string) string {
	sum, files := sha256.New(), os.DirFS(dir)
	for _, name := range names {
		_ = fs.WalkDir(files, path.Clean(name), func(name string, _ fs.DirEntry, _ error) error {
			_, _ = fmt.Fprintf(sum, "%q", name)
			if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() {
				return nil
			} else if file, err := files.Open(name); err == nil {
				defer file.Close()
				_, _ = fmt.Fprintln(sum, info.Size())
				_, _ = io.CopyN(sum, file, maxRead)
			}
			return nil
		})
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
}
