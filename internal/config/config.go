// Package config reads the server's configuration, and keeps its redaction
// rules in the data directory: a command that opens the directory by itself
// must not store what the server would have masked.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"jobledger/internal/api"
	"jobledger/internal/datadir"
	"jobledger/internal/report"
	"jobledger/internal/textfile"
	"jobledger/internal/when"
	"jobledger/ledger"
)

// A File is the content of a configuration file.
type File struct {
	Redact    ledger.Redaction
	Retention []Rule `yaml:",omitempty"`
	// HasRedact tells a section without rules from none.
	HasRedact bool `yaml:"-"`
	// Flags has the other keys, each of which stands for the flag of that name.
	Flags map[string]Setting `yaml:",inline"`
}

// A Setting is the value of a flag. A list has commas between its items.
type Setting struct {
	Value string
	Line  int
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *Setting) UnmarshalYAML(n *yaml.Node) error {
	var items []string
	if s.Line = n.Line; n.Decode(&s.Value) != nil && n.Decode(&items) == nil {
		s.Value = strings.Join(items, ",")
	}
	return nil // an empty value is refused with its key
}

// checkFlags spells each key as its flag does, and refuses the rest.
func (f File) checkFlags(flags []string) error {
	for _, key := range slices.Sorted(maps.Keys(f.Flags)) {
		s, name := f.Flags[key], strings.ReplaceAll(key, "_", "-")
		switch _, twice := f.Flags[name]; {
		case !slices.Contains(flags, name):
			return fmt.Errorf("line %d: there is no setting %.60q; %s", max(s.Line, 1), key, shape)
		case s.Value == "":
			return fmt.Errorf("%s has no value that a flag could have: give it one, or leave it out", key)
		case twice && name != key:
			return fmt.Errorf("line %d: %s is also given as %s: keep one", s.Line, key, name)
		}
		delete(f.Flags, key)
		f.Flags[name] = s
	}
	return nil
}

// A Rule is a [report.Rule] as people write it.
type Rule struct{ Fun, Keep string }

// Rules returns the retention rules.
func (f File) Rules() (rules []report.Rule, _ error) {
	for i, r := range f.Retention {
		keep, err := when.Duration(r.Keep)
		switch {
		case r.Fun == "":
			return nil, fmt.Errorf("retention rule %d names no fun: give a glob, or '*' for the rest", i+1)
		case slices.ContainsFunc(rules, func(earlier report.Rule) bool { return earlier.Fun == "*" || earlier.Fun == r.Fun }):
			return nil, fmt.Errorf("retention rule %d can never apply, since the first that matches decides: move it up", i+1)
		case r.Keep == "forever":
		case err != nil || keep == 0:
			return nil, fmt.Errorf("retention rule %d keeps for %q: write such as 12h, 7d, 2y or forever", i+1, r.Keep)
		}
		rules = append(rules, report.Rule{Fun: r.Fun, Keep: keep})
	}
	return rules, nil
}

const shape = `it takes "redact", with the lists "keys", "values", "arguments" and "results", "retention", a list of {fun, keep}, and the flags of ledger serve --help`

// goType matches where the YAML library names our types in its errors.
var goType = regexp.MustCompile(` (?:in type|into) (?:\[\]|\w+\.)?\w+`)

// Read reads and checks a configuration. A setting that it does not know is an
// error, since a misspelt rule would let a secret through.
func Read(path string, flags ...string) (File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return File{}, &api.Error{Kind: api.Invalid, Message: fmt.Sprintf("cannot read the configuration: %v", err)}
	}
	f, err := parse(textfile.Normalize(text))
	if err == nil {
		err = f.checkFlags(flags)
	}
	if err != nil {
		return File{}, &api.Error{Kind: api.Invalid, Message: fmt.Sprintf("%s: %v", path, err)}
	}
	return f, nil
}

func parse(text []byte) (f File, err error) {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	documents.KnownFields(true)
	for found := false; ; {
		var next *File
		err := documents.Decode(&next)
		switch mismatch, ok := errors.AsType[*yaml.TypeError](err); {
		case errors.Is(err, io.EOF):
			f.HasRedact = hasKey(text, "redact")
			_, err := f.Rules()
			return f, errors.Join(err, f.Redact.Check())
		case ok:
			return f, fmt.Errorf("%s; %s", goType.ReplaceAllString(strings.Join(mismatch.Errors, "; "), ""), shape)
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // which may be a password
			return f, errors.New("a value starts with *: put it in single quotes")
		case err != nil:
			return f, fmt.Errorf("%w; put each pattern in single quotes, and indent with spaces", err)
		case next != nil && found:
			return f, errors.New("it has more than one YAML document: merge them")
		case next != nil:
			f, found = *next, true
		}
	}
}

// hasKey reports whether any document of valid YAML has a key.
func hasKey(text []byte, key string) bool {
	keys := map[string]yaml.Node{}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); documents.Decode(&keys) == nil; {
		if _, found := keys[key]; found {
			return true
		}
	}
	return false
}

// Record makes rules those of a data directory.
func Record(dir string, rules ledger.Redaction) error {
	text, err := yaml.Marshal(File{Redact: rules})
	path, text := filepath.Join(dir, datadir.Redaction), append([]byte("# Written by `ledger serve --config`.\n"), text...)
	// A server must be able to start on a full disk.
	if old, _ := os.ReadFile(path); err == nil && !bytes.Equal(old, text) {
		err = datadir.Replace(path, text)
	}
	return datadir.Unusable(dir, err)
}

// Recorded returns the rules of a data directory.
func Recorded(dir string) (ledger.Redaction, error) {
	path := filepath.Join(dir, datadir.Redaction)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return ledger.Redaction{}, nil
	}
	f, err := Read(path)
	if err != nil {
		return f.Redact, fmt.Errorf("%w; to write it anew, run ledger serve --config FILE", err)
	}
	return f.Redact, nil
}
