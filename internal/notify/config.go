package notify

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.yaml.in/yaml/v3"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
)

// A value in the wrong place may be a URL or a secret, so errors repeat only what looks like one of our words.
var (
	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)
	word      = regexp.MustCompile(`^[A-Za-z][a-z._-]{0,23}$`)
)

func quoted(text string) string {
	if word.MatchString(text) {
		return strconv.Quote(text)
	}
	return "of that name"
}

// A setting reads the value of one key.
type setting struct {
	key  string
	read func(*Receiver, *yaml.Node) error
}

// settings are read in this order, so the secret knows its format.
var settings = []setting{
	{"name", scalar(readName)},
	{"url", scalar(readURL)},
	{"format", scalar(readFormat)},
	{"secret-file", scalar(readSecret)},
	{"ca-file", scalar(readAuthorities)},
	{"events", readEvents},
	{"minions", func(r *Receiver, n *yaml.Node) error { return readList(&r.Minions, n) }},
	{"services", func(r *Receiver, n *yaml.Node) error { return readList(&r.Services, n) }},
	{"functions", func(r *Receiver, n *yaml.Node) error { return readList(&r.Functions, n) }},
	{"users", func(r *Receiver, n *yaml.Node) error { return readList(&r.Users, n) }},
	{"group-wait", scalar(func(r *Receiver, text string) error { return readDuration(&r.GroupWait, text) })},
	{"flap-wait", scalar(func(r *Receiver, text string) error { return readDuration(&r.FlapWait, text) })},
}

// ReadReceivers checks the value of the key notify, and reads the files that it names. Each error starts with its line.
func ReadReceivers(list *yaml.Node) (all []Receiver, _ error) {
	var items []yaml.Node
	if !list.IsZero() && list.Decode(&items) != nil {
		return nil, fmt.Errorf("line %d: notify must be a list: start each receiver with a dash, as in - name: ops", list.Line)
	}
	for _, item := range items {
		r, err := readReceiver(&item)
		if err != nil {
			return nil, err
		} else if slices.ContainsFunc(all, func(earlier Receiver) bool { return earlier.Name == r.Name }) {
			return nil, fmt.Errorf("line %d: there is already a receiver with the name %s: give each its own", item.Line, r.Name)
		}
		all = append(all, r)
	}
	return all, nil
}

func readReceiver(item *yaml.Node) (Receiver, error) {
	r := Receiver{Format: webhook, Events: defaultEvents, GroupWait: 30 * time.Second, FlapWait: 2 * time.Hour}
	values, err := valuesOf(item)
	if err != nil {
		return r, err
	}
	for _, s := range settings {
		value, given := values[s.key]
		if !given && (s.key == "name" || s.key == "url") {
			return r, fmt.Errorf("line %d: this receiver has no %s: give it a name and a url", item.Line, s.key)
		} else if !given {
			continue
		}
		if err := s.read(&r, &value); err != nil {
			line := value.Line
			if at, ok := errors.AsType[itemError](err); ok {
				line = at.line
			}
			return r, fmt.Errorf("line %d: %s %w", line, s.key, err)
		}
	}
	return r, nil
}

// valuesOf returns the values of a receiver by their keys, which may be spelt with underscores.
func valuesOf(item *yaml.Node) (map[string]yaml.Node, error) {
	var given map[string]yaml.Node
	if item.Decode(&given) != nil {
		return nil, fmt.Errorf("line %d: a receiver needs keys such as name and url, each of them once and followed by a colon and a space", item.Line)
	}
	keys := api.List(settings, func(s setting) string { return s.key })
	values := map[string]yaml.Node{}
	for _, typed := range slices.SortedFunc(maps.Keys(given), func(a, b string) int { return cmp.Compare(given[a].Line, given[b].Line) }) {
		key, line := strings.ReplaceAll(typed, "_", "-"), given[typed].Line
		if i := slices.IndexFunc(item.Content, func(n *yaml.Node) bool { return n.Value == typed }); i >= 0 && i%2 == 0 {
			line = item.Content[i].Line
		}
		if _, twice := values[key]; twice {
			return nil, fmt.Errorf("line %d: %s is given twice: keep one", line, key)
		} else if !slices.Contains(keys, key) {
			return nil, fmt.Errorf("line %d: a receiver has no setting %s; it takes %s", line, quoted(typed), strings.Join(keys, ", "))
		}
		values[key] = given[typed]
	}
	return values, nil
}

// An itemError is about one item of a list.
type itemError struct {
	error
	line int
}

func scalar(read func(*Receiver, string) error) func(*Receiver, *yaml.Node) error {
	return func(r *Receiver, n *yaml.Node) error {
		var text string
		if n.Decode(&text) != nil || strings.TrimSpace(text) == "" {
			return errors.New("needs one value")
		}
		return read(r, strings.TrimSpace(text))
	}
}

// listItem matches up to a comma that is not within a glob's brackets.
var listItem = regexp.MustCompile(`(\[[^\]]*\]|[^,])+|^$`)

// items calls each with those of a list, or of one value with commas.
func items(n *yaml.Node, each func(text string) error) error {
	var list []yaml.Node
	if n.Decode(&list) != nil {
		list = []yaml.Node{*n}
	} else if len(list) == 0 {
		return errors.New("is empty: list something, or leave it out")
	}
	for _, item := range list {
		var texts string
		_ = item.Decode(&texts) // anything else stays empty
		for _, text := range listItem.FindAllString(strings.Trim(texts, ","), -1) {
			if strings.TrimSpace(text) == "" {
				return itemError{errors.New("must list words or patterns, none of them empty: put each pattern in single quotes"), item.Line}
			} else if err := each(strings.TrimSpace(text)); err != nil {
				return itemError{err, item.Line}
			}
		}
	}
	return nil
}

func readList(into *[]string, n *yaml.Node) error {
	return items(n, func(text string) error {
		*into = append(*into, text)
		return nil
	})
}

func readEvents(r *Receiver, n *yaml.Node) error {
	var globs []string
	err := items(n, func(text string) error {
		if !slices.ContainsFunc(allEvents, input.Glob(text)) {
			return fmt.Errorf("has no event %s; there are %s", quoted(text), strings.Join(allEvents, ", "))
		}
		globs = append(globs, text)
		return nil
	})
	chosen := anyOf(globs)
	r.Events = slices.DeleteFunc(slices.Clone(allEvents), func(event string) bool { return !chosen(event) })
	return err
}

func readName(r *Receiver, text string) error {
	if !validName.MatchString(text) {
		return errors.New("must be up to 64 letters, digits, dashes and underscores, such as ops or web-team")
	}
	r.Name = text
	return nil
}

func readURL(r *Receiver, text string) (err error) {
	r.url, err = url.Parse(text)
	if err != nil || r.url.Scheme != "http" && r.url.Scheme != "https" || r.url.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return errors.New("must be a whole address without spaces, such as https://hooks.example.org/ledger")
	} else if _, err := strconv.ParseUint(cmp.Or(r.url.Port(), "0"), 10, 16); err != nil {
		return errors.New("has a port above 65535")
	}
	return nil
}

func readFormat(r *Receiver, text string) error {
	if !slices.Contains([]string{webhook, slack, alertmanager}, text) {
		return errors.New("must be webhook, slack or alertmanager")
	}
	r.Format = text
	if text == alertmanager && !strings.HasSuffix(strings.TrimRight(r.url.Path, "/"), "/"+alertsPath) {
		r.url = r.url.JoinPath(alertsPath)
	}
	return nil
}

// readFile leaves the path out of its error: people paste the secret itself there.
func readFile(path string) (string, error) {
	text, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot be read (%w): give the path of a file that the server's user may read", failure.Err)
	}
	return strings.TrimSpace(string(input.Text(text))), err
}

func readSecret(r *Receiver, path string) (err error) {
	if r.Format == slack {
		return errors.New("has no use with the format slack, whose URL is the secret: leave it out")
	}
	if r.secret, err = readFile(path); err != nil {
		return err
	}
	oneWord := r.secret != "" && !strings.ContainsFunc(r.secret, func(c rune) bool { return c <= ' ' || c > '~' })
	if r.Format == alertmanager {
		if !oneWord {
			return errors.New("must hold a bearer token on one line, and nothing else")
		}
		return nil
	}
	// The specification asks for 24 bytes, which are 32 digits.
	if r.signer, err = webhooks.NewWebhook(r.secret); err != nil || !oneWord || !strings.HasPrefix(r.secret, "whsec_") || len(r.secret) < len("whsec_")+32 {
		return errors.New("must hold whsec_ and a key of at least 24 bytes in base64, on one line; to make one, run: echo whsec_$(openssl rand -base64 32)")
	}
	return nil
}

func readAuthorities(r *Receiver, path string) error {
	text, err := readFile(path)
	r.authorities = x509.NewCertPool()
	if err == nil && !r.authorities.AppendCertsFromPEM([]byte(text)) {
		return errors.New("holds no certificate: give the authority's certificate as PEM")
	}
	return err
}

func readDuration(into *time.Duration, text string) (err error) {
	if *into, err = input.Duration(text); err != nil {
		return errors.New("must be a duration with its unit, such as 30s, 5m or 2h")
	}
	return nil
}
