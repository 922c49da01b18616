package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

const root = "../../.."

func read(path string) string { return string(lt.Must(os.ReadFile(path))) }

// sources leaves out what is hidden or built.
func sources() (paths []string) {
	lt.Check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root:
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__" || path == root+"/dist"):
			return fs.SkipDir
		case entry.Type().IsRegular():
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := map[string]Page{}
	for _, path := range sources() {
		if strings.HasSuffix(path, ".md") {
			pages[path] = Read(path)
		}
	}
	listed := map[string]bool{root + "/README.md": true}
	for path, page := range pages {
		for _, link := range page.Links {
			if strings.HasPrefix(link, "https://") {
				continue
			}
			file, heading, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, link)
			} else if heading != "" && !slices.Contains(pages[target].Anchors, heading) {
				t.Errorf("%s links to %s, but there is no such heading", path, link)
			}
			listed[target] = listed[target] || path == root+"/README.md"
		}
	}
	for path := range pages {
		if !listed[path] {
			t.Errorf("the README does not link to %s", path)
		}
	}
}

// Error messages, help texts and comments name pages and examples too.
func TestNamedFilesExist(t *testing.T) {
	t.Parallel()
	named := regexp.MustCompile(`\b(docs|packaging)/[\w/-]+\.(md|yaml|txt|conf|service)\b`)
	for _, path := range sources() {
		for _, name := range named.FindAllString(read(path), -1) {
			if _, err := os.Stat(filepath.Join(root, name)); err != nil {
				t.Errorf("%s names %s, which does not exist", path, name)
			}
		}
	}
}

func TestOneVersion(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{"saltext/pyproject.toml": `version = "` + api.Version + `"`, "CHANGELOG.md": "## " + api.Version} {
		if !strings.Contains(read(filepath.Join(root, path)), "\n"+want+"\n") {
			t.Errorf("%s lacks the line %s", path, want)
		}
	}
}
