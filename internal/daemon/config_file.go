package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/notify"
	"jobledger/ledger"
	"jobledger/projections/job"
)

// A ConfigFile is the content of a configuration file.
type ConfigFile struct {
	Redact    ledger.Redaction
	Retention []RetentionRule `yaml:",omitempty"`
	// Notify is for [ConfigFile.Receivers], whose errors quote no URL as the library's would.
	Notify yaml.Node `yaml:",omitempty"`
	// HasRedact tells a section without rules from none.
	HasRedact bool `yaml:"-"`
	// Flags has the other keys, each of which stands for the flag of that name.
	Flags map[string]Setting `yaml:",inline"`

	path string
	text []byte
}

// Changed reports whether the file now has other content. One that cannot be read again, such as a pipe, has not.
func (f ConfigFile) Changed() bool {
	if info, err := os.Stat(f.path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, err := os.ReadFile(f.path)
	return err == nil && !bytes.Equal(text, f.text)
}

// A Setting is the value of a flag. A list has commas between its items.
type Setting struct {
	Value string
	Line  int
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *Setting) UnmarshalYAML(n *yaml.Node) error {
	var items []string
	s.Line = n.Line
	if n.Decode(&s.Value) != nil && n.Decode(&items) == nil {
		s.Value = strings.Join(items, ",")
	}
	return nil // an empty value is refused with its key
}

// checkFlags spells each key as its flag does, and refuses the rest.
func (f ConfigFile) checkFlags(flags []string) error {
	for _, key := range slices.Sorted(maps.Keys(f.Flags)) {
		s, name := f.Flags[key], strings.ReplaceAll(key, "_", "-")
		switch _, twice := f.Flags[name]; {
		case !slices.Contains(flags, name):
			return fmt.Errorf("line %d: there is no setting %.60q; %s", max(s.Line, 1), key, configShape)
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

// A RetentionRule is a [job.RetentionRule] as people write it, or two with KeepUnchanged.
type RetentionRule struct {
	Fun, Keep     string
	KeepUnchanged string `yaml:"keep-unchanged,omitempty"`
}

// Rules returns the retention rules.
func (f ConfigFile) Rules() (rules []job.RetentionRule, _ error) {
	for i, r := range f.Retention {
		keep, err := input.Duration(r.Keep)
		switch {
		case r.Fun == "":
			return nil, fmt.Errorf("retention rule %d names no fun: give a glob, or '*' for the rest", i+1)
		case slices.ContainsFunc(rules, func(earlier job.RetentionRule) bool { return earlier.Fun == "*" || earlier.Fun == r.Fun }):
			return nil, fmt.Errorf("retention rule %d can never apply, since the first that matches decides: move it up", i+1)
		case r.Keep == "forever":
		case err != nil || keep == 0:
			return nil, fmt.Errorf("retention rule %d keeps for %q: write such as 12h, 7d, 2y or forever", i+1, r.Keep)
		}
		if r.KeepUnchanged != "" {
			shorter, err := input.Duration(r.KeepUnchanged)
			if err != nil || shorter == 0 || keep > 0 && shorter > keep {
				return nil, fmt.Errorf("retention rule %d keeps unchanged runs for %q: write such as 30d, and no longer than its keep", i+1, r.KeepUnchanged)
			}
			rules = append(rules, job.RetentionRule{Fun: r.Fun, Keep: shorter, Unchanged: true})
		}
		rules = append(rules, job.RetentionRule{Fun: r.Fun, Keep: keep})
	}
	return rules, nil
}

// Receivers returns those of the notify section, with their secrets.
func (f ConfigFile) Receivers() ([]notify.Receiver, error) {
	receivers, err := notify.ReadReceivers(&f.Notify)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%s: %v", f.path, err)
	}
	return receivers, nil
}

const configShape = `it takes "redact", with the lists "keys", "values", "arguments", "results" and "keep", "retention", a list of {fun, keep, keep-unchanged}, "notify", a list of {name, url}, and the flags of ledger serve --help`

// goType matches where the YAML library names our types in its errors.
var goType = regexp.MustCompile(` (?:in type|into) (?:\[\]|\w+\.)?\w+`)

// ReadConfig reads and checks a configuration. A setting that it does not know is an
// error, since a misspelt rule would let a secret through.
func ReadConfig(path string, flags ...string) (ConfigFile, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return ConfigFile{}, api.Errorf(api.Invalid, "cannot read the configuration: %v", err)
	}
	f, err := parseConfig(input.Text(text))
	if err == nil {
		err = f.checkFlags(flags)
	}
	if err != nil {
		return ConfigFile{}, api.Errorf(api.Invalid, "%s: %v", path, err)
	}
	f.path, f.text = path, text
	return f, nil
}

func parseConfig(text []byte) (f ConfigFile, err error) {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	documents.KnownFields(true)
	for found := false; ; {
		var next *ConfigFile
		err := documents.Decode(&next)
		switch mismatch, ok := errors.AsType[*yaml.TypeError](err); {
		case errors.Is(err, io.EOF):
			f.HasRedact = hasKey(text, "redact")
			_, err := f.Rules()
			return f, errors.Join(err, f.Redact.Check())
		case ok:
			return f, fmt.Errorf("%s; %s", goType.ReplaceAllString(strings.Join(mismatch.Errors, "; "), ""), configShape)
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // which may be a password
			_, name, _ := strings.Cut(strings.TrimSuffix(err.Error(), "' referenced"), "'")
			before, _, _ := bytes.Cut(text, []byte("*"+name))
			return f, fmt.Errorf("line %d: a value starts with *: put it in single quotes", bytes.Count(before, []byte("\n"))+1)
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
