package input

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A document may expand to aliasRoom bytes, and aliasGrowth times its own length.
const aliasRoom, aliasGrowth = 2 << 20, 100

var (
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	isInteger = regexp.MustCompile(`^[-+]?\d+$`).MatchString
	isPadded  = regexp.MustCompile(`^[-+]?0[\d_]+$`).MatchString
)

func parseYAML(text []byte) (root *Node, _ *YAMLError) {
	r := yamlReader{anchors: map[*yaml.Node]anchored{}, limit: aliasRoom + aliasGrowth*len(text)}
	for d := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := d.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errorAt(1, "it is empty: check that this is the right file")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(text, err)
		case doc.Content[0].Tag == "!!null":
		case root != nil:
			return nil, errorAt(doc.Line, "a second YAML document starts here: merge them")
		default:
			var failed *YAMLError
			if root, failed = r.value(doc.Content[0], 0); failed != nil {
				return nil, failed
			}
		}
	}
}

// syntaxError finds the line that the library leaves out, where it can.
func syntaxError(text []byte, err error) *YAMLError {
	match := yamlError.FindStringSubmatch(err.Error())
	if match == nil {
		return errorAt(0, "%v", err)
	}
	line, _ := strconv.Atoi(match[1])
	lineOf := func(at int) int { return 1 + bytes.Count(text[:max(at, 0)], []byte("\n")) }
	if name, ok := strings.CutPrefix(match[2], "unknown anchor '"); ok {
		name, _, _ = strings.Cut(name, "'")
		return errorAt(lineOf(bytes.Index(text, []byte("*"+name))), "%s: define &%s above this line, or put the value in quotes", match[2], name)
	}
	if at := bytes.Index(text, []byte("\u00a0")); at >= 0 {
		return errorAt(lineOf(at), "%s, perhaps because of the no-break space here: type a plain one", match[2])
	} else if bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")) {
		return errorAt(1, "it starts with a Markdown fence: delete the lines with ```")
	}
	if at := bytes.IndexFunc(text, func(r rune) bool { return r == '\uFFFD' || r < ' ' && r != '\n' && r != '\t' }); line == 0 && at >= 0 {
		return errorAt(lineOf(at), "%s: save the file as UTF-8 text", match[2])
	}
	return errorAt(max(line, 1), "this is neither YAML nor JSON (%s): indent with spaces, and put values with ': ', '{' or '*' in quotes", match[2])
}

type yamlReader struct {
	// anchors has an empty entry for each that is still being read.
	anchors map[*yaml.Node]anchored
	limit   int
	// copied is the size of all aliases so far, and deepest the greatest depth.
	copied, deepest int
}

type anchored struct {
	*Node
	height int
}

func (r *yamlReader) value(y *yaml.Node, depth int) (n *Node, err *YAMLError) {
	if y.Kind == yaml.AliasNode {
		return r.alias(y, depth)
	} else if depth > maxDepth {
		return nil, tooDeep(y.Line)
	}
	outer := r.deepest
	r.deepest = depth
	if y.Anchor != "" {
		r.anchors[y] = anchored{}
	}
	switch y.Kind {
	case yaml.MappingNode:
		n, err = r.mapping(y, depth)
	case yaml.SequenceNode:
		items := make([]*Node, len(y.Content))
		for i, item := range y.Content {
			if items[i], err = r.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		n = List(items...)
	default:
		n, err = yamlScalar(y)
	}
	if err != nil {
		return nil, err
	}
	n.Line = y.Line
	if y.Anchor != "" {
		r.anchors[y] = anchored{n.At(y.Line), r.deepest - depth}
	}
	r.deepest = max(r.deepest, outer)
	return n, nil
}

func (r *yamlReader) alias(y *yaml.Node, depth int) (*Node, *YAMLError) {
	a := r.anchors[y.Alias]
	if a.Node == nil {
		return nil, errorAt(y.Line, "the alias *%s is inside its own anchor: take it out", y.Value)
	}
	r.copied += a.size
	if r.copied > r.limit {
		return nil, errorAt(y.Line, "its aliases expand to more than %d MiB, as an alias bomb does: repeat less", r.limit>>20)
	}
	r.deepest = max(r.deepest, depth+a.height)
	if r.deepest > maxDepth {
		return nil, tooDeep(y.Line)
	}
	return a.At(y.Line), nil
}

func (r *yamlReader) mapping(y *yaml.Node, depth int) (*Node, *YAMLError) {
	var fields, inherited []Field
	for i := 0; i < len(y.Content); i += 2 {
		written := y.Content[i]
		key, err := r.value(written, depth+1)
		if err != nil {
			return nil, err
		}
		value, err := r.value(y.Content[i+1], depth+1)
		switch {
		case err != nil:
			return nil, err
		case key.IsMap(), key.IsList():
			return nil, errorAt(written.Line, "this key is %s: put it in quotes (Jinja is not rendered here)", key.Describe())
		case written.Tag != "!!merge":
			value.Line, fields = written.Line, append(fields, Field{key.text, value})
			continue
		}
		sources := []*Node{value}
		if value.IsList() {
			sources = value.items
		}
		for _, source := range sources {
			if !source.IsMap() {
				return nil, errorAt(written.Line, "<< merges maps, and this is %s: give it the alias of a map", source.Describe())
			}
			inherited = append(inherited, source.fields...)
		}
	}
	m, err := newMap(fields, y.Line)
	if err != nil || inherited == nil {
		return m, err
	}
	taken := map[string]bool{}
	for _, f := range inherited {
		if m.Get(f.Key) == nil && !taken[f.Key] {
			taken[f.Key], fields = true, append(fields, f)
		}
	}
	return Map(fields...), nil
}

// yamlScalar keeps as text what would not come back as it was written: a date,
// and a number with leading zeros, such as a file's mode.
func yamlScalar(y *yaml.Node) (*Node, *YAMLError) {
	switch y.Tag {
	case "!!str", "!!timestamp", "!!merge", "!!python/str", "!!python/unicode":
		return String(y.Value), nil
	case "!!binary":
		if raw, err := base64.StdEncoding.DecodeString(y.Value); err == nil {
			return String(string(raw)), nil
		}
	case "!!null", "!!bool", "!!int", "!!float":
		if isPadded(y.Value) {
			return String(y.Value), nil
		} else if isInteger(y.Value) && y.Style&yaml.TaggedStyle == 0 {
			return number(y.Value), nil
		}
		var value any
		if y.Decode(&value) == nil {
			return scalar(y.Value, value), nil
		}
	}
	return nil, errorAt(y.Line, "the tag %.40s is not understood here: leave it out, or put the value in quotes", y.Tag)
}
