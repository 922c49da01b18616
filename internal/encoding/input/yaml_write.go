package input

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"jobledger/internal/encoding/msgpack"
)

// AppendJSON appends a msgpack value as indented JSON, and ends the line.
func AppendJSON(dst, value []byte) []byte {
	out := bytes.NewBuffer(dst)
	_ = json.Indent(out, msgpack.AppendJSON(nil, value), "", "  ") // it is valid
	return append(out.Bytes(), '\n')
}

// AppendYAML appends a msgpack value as YAML that reads alike in versions 1.1 and 1.2.
func AppendYAML(dst, value []byte) []byte {
	out := bytes.NewBuffer(dst)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	_ = encoder.Encode(yamlOf(value)) // to memory
	_ = encoder.Close()
	return out.Bytes()
}

var isWord = regexp.MustCompile(`^[a-zA-Z][\w./@:-]*\w$`).MatchString

func yamlOf(value []byte) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	switch msgpack.KindOf(value) {
	case msgpack.Map:
		n.Kind = yaml.MappingNode
		for key, inner := range msgpack.Pairs(value) {
			n.Content = append(n.Content, yamlOf(key), yamlOf(inner))
		}
	case msgpack.Array:
		n.Kind = yaml.SequenceNode
		for item := range msgpack.Items(value) {
			n.Content = append(n.Content, yamlOf(item))
		}
	case msgpack.Str:
		n.Tag, n.Value = "!!str", msgpack.Text(value)
		if _, isBool := String(strings.ToLower(n.Value)).Bool(); isBool || !isWord(n.Value) {
			n.Style = yaml.DoubleQuotedStyle
		}
	case msgpack.Bin:
		n.Value = msgpack.Text(value) // the library writes it as !!binary
	default:
		n.Value = string(msgpack.AppendJSON(nil, value))
	}
	return n
}
