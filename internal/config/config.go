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
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"jobledger/internal/api"
	"jobledger/internal/datadir"
	"jobledger/internal/when"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// A File is the content of a configuration file.
type File struct {
	Redact    ledger.Redaction
	Retention []Rule `yaml:",omitempty"`
}

// A Rule is a [job.Rule] as people write it.
type Rule struct{ Fun, Keep string }

// Rules returns the retention rules.
func (f File) Rules() (rules []job.Rule, _ error) {
	for i, r := range f.Retention {
		keep, err := when.Duration(r.Keep)
		switch {
		case r.Fun == "":
			return nil, fmt.Errorf("retention rule %d names no fun: give a glob, or '*' for the rest", i+1)
		case slices.ContainsFunc(rules, func(earlier job.Rule) bool { return earlier.Fun == "*" || earlier.Fun == r.Fun }):
			return nil, fmt.Errorf("retention rule %d can never apply, since the first that matches decides: move it up", i+1)
		case r.Keep == "forever":
		case err != nil || keep == 0:
			return nil, fmt.Errorf("retention rule %d keeps for %q: write such as 12h, 7d, 2y or forever", i+1, r.Keep)
		}
		rules = append(rules, job.Rule{Fun: r.Fun, Keep: keep})
	}
	return rules, nil
}

const shape = `it takes "redact", with the lists "keys", "values", "arguments" and "results", and "retention", a list of {fun, keep}`

// goType matches where the YAML library names our types in its errors.
var goType = regexp.MustCompile(` (?:in type|into) (?:\[\]|\w+\.)?\w+`)

// Read reads and checks a configuration. A setting that it does not know is an
// error, since a misspelt rule would let a secret through.
func Read(path string) (File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return File{}, &api.Error{Kind: api.Invalid, Message: fmt.Sprintf("cannot read the configuration: %v", err)}
	}
	f, err := parse(text)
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
			_, err := f.Rules()
			return f, errors.Join(err, f.Redact.Check())
		case ok:
			return f, fmt.Errorf("%s; %s", goType.ReplaceAllString(strings.Join(mismatch.Errors, "; "), ""), shape)
		case err != nil:
			return f, fmt.Errorf("%w; put each pattern in single quotes, and indent with spaces", err)
		case next != nil && found:
			return f, errors.New("it has more than one YAML document: merge them")
		case next != nil:
			f, found = *next, true
		}
	}
}

// Record makes rules those of a data directory.
func Record(dir string, rules ledger.Redaction) error {
	text, err := yaml.Marshal(File{Redact: rules})
	if err == nil {
		text = append([]byte("# Written by `ledger serve --config`.\n"), text...)
		err = datadir.Replace(filepath.Join(dir, datadir.Redaction), text)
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
