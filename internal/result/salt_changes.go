package result

import (
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// DidChange reports whether a state of a real run has changed anything, even if it then failed.
func (s *StateResult) DidChange() bool {
	return !s.Skipped && s.Verdict != Drifted && msgpack.Len(s.Changes) > 0
}

// packageModules have states whose changes are keyed by package.
var packageModules = []string{"pkg", "pip", "npm", "gem", "chocolatey", "snap", "ports", "pecl", "cabal", "bower"}

// maxSubjects bounds the names under which one change can be found.
const maxSubjects = 5000

// Subjects returns the sorted files and packages that a state has changed, beside its Name.
func (s *StateResult) Subjects() (names []string) {
	module, _, _ := strings.Cut(s.Function, ".")
	switch {
	case s.Task != nil:
		names = slices.Clone(s.Task.Names)
	case slices.Contains(packageModules, module):
		names = packagesIn(s.Changes, 2)
	case module == "file" || module == "archive":
		names = pathsIn(s.Changes, s.Name)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || name == s.Name || len(name) > maxName })
	return names[:min(len(names), maxSubjects)]
}

// packagesIn knows {"nginx": {"old", "new"}}, {"requests==2.0": "Installed"} and {"new": ["left-pad@1.0"]}.
func packagesIn(changes []byte, depth int) (names []string) {
	for key, value := range msgpack.Pairs(changes) {
		listed := []string{msgpack.Text(key)}
		if slices.Contains([]string{"installed", "removed", "purged", "old", "new"}, listed[0]) {
			listed, _ = texts(value)
			if depth > 0 {
				names = append(names, packagesIn(value, depth-1)...)
			}
		}
		for _, name := range listed {
			// A version or an architecture may follow the name, and npm's may start with @.
			if end := strings.IndexAny(name[min(len(name), 1):], "=@:"); end >= 0 {
				names = append(names, name[:end+1], strings.ToLower(name[:end+1]))
			}
			bare, architecture, _ := strings.Cut(name, ".")
			if slices.Contains([]string{"i686", "x86_64", "aarch64", "noarch"}, architecture) {
				names = append(names, bare)
			}
			names = append(names, name)
		}
	}
	return names
}

// pathsIn knows the changes of the states that handle a whole directory.
func pathsIn(changes []byte, directory string) (paths []string) {
	for key, value := range msgpack.Pairs(changes) {
		listed, _ := texts(value)
		switch name := msgpack.Text(key); {
		case name == "extracted_files":
			for _, file := range listed {
				paths = append(paths, strings.TrimRight(directory, "/")+"/"+strings.TrimPrefix(file, "./"))
			}
		case name == "removed", name == "deleted", name == "directories_created":
			paths = append(paths, listed...)
		case strings.ContainsAny(name, `/\`):
			paths = append(paths, name)
		}
	}
	return paths
}
