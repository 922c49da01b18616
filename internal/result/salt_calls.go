package result

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// keywordText is a keyword argument that nobody has parsed: salt-ssh and salt-call echo those.
var keywordText = regexp.MustCompile(`^([A-Za-z_]\w*)=`)

// arguments are those of one function.
type arguments struct {
	positional []msgpack.Value
	keywords   map[string]msgpack.Value
}

func argumentsOf(args msgpack.Value) arguments {
	a := arguments{keywords: map[string]msgpack.Value{}}
	last := msgpack.Len(args) - 1
	for i, arg := range slices.Collect(msgpack.Items(args)) {
		text := msgpack.Text(arg)
		switch name := keywordText.FindStringSubmatch(text[:min(len(text), 100)]); {
		case name != nil:
			a.keywords[strings.ToLower(name[1])] = msgpack.FromText(text[len(name[0]):])
		case IsKeywords(arg), i == last && msgpack.KindOf(arg) == msgpack.Map: // schedules and runners do not mark theirs
			for key, value := range msgpack.Pairs(arg) {
				a.keywords[strings.ToLower(msgpack.Text(key))] = value
			}
		default:
			a.positional = append(a.positional, arg)
		}
	}
	return a
}

// get returns an argument by its name, or else by its place.
func (a arguments) get(name string, place int) msgpack.Value {
	if place >= 0 && place < len(a.positional) {
		return either(a.keywords[name], a.positional[place])
	}
	return a.keywords[name]
}

func (a arguments) has(name string) bool { return truthy(a.keywords[name]) }

// truthy is Python's idea of truth, after YAML's idea of a word.
func truthy(v msgpack.Value) bool {
	switch msgpack.KindOf(v) {
	case msgpack.Str, msgpack.Bin:
		return !slices.Contains([]string{"", "false", "no", "off", "none", "null", "~", "0", "[]"}, strings.ToLower(msgpack.Text(v)))
	case msgpack.Array, msgpack.Map:
		return msgpack.Len(v) > 0
	}
	return msgpack.IsTrue(v) || msgpack.IsNonzero(v)
}

// StateCall returns the call of a publish that runs states, or else the zero value.
func (p *Payload) StateCall() Call {
	if p.Ansible != nil {
		return p.ansibleCall()
	} else if !RunsStates(p.Function()) {
		return Call{}
	}
	return callOf(p.Function(), either(p.Args, msgpack.List()))
}

// callOf reads the arguments of a function that runs states. They are nil if a return does not echo them.
func callOf(fun string, args msgpack.Value) Call {
	a := argumentsOf(args)
	testAt, positional := map[string]int{"state.highstate": 0, "state.sls": 1, "state.top": 1, "state.sls_id": 2}[fun]
	if !positional {
		testAt = -1
	}
	c := Call{
		Test: fun == "state.test" || truthy(a.get("test", testAt)), Mock: a.has("mock"), Terse: a.has("terse"),
		Partial: a.has("exclude") || a.has("whitelist"),
	}
	if env := a.get("saltenv", -1); truthy(env) && !msgpack.Is(env, "base") {
		c.Env = Truncate(cmp.Or(msgpack.Text(env), env.String()))
	}
	if pillar, env := a.get("pillar", -1), a.get("pillarenv", -1); truthy(pillar) || truthy(env) {
		c.Given = fmt.Sprintf("%.8x", msgpack.Digest(pillar, env))
	}
	switch mods := a.get("mods", 0); {
	case args == nil:
	case fun == "state.highstate", (fun == "state.apply" || fun == "state.test") && !truthy(mods):
		c.Name, c.Complete = highstate, !c.Partial
	case fun == "state.apply", fun == "state.test", fun == "state.sls":
		c.Sources = namesIn(mods)
		c.Name = strings.Join(c.Sources, ",")
	case fun == "state.sls_id":
		c.Sources, c.Partial = namesIn(a.get("mods", 1)), true
		c.Name = strings.Join(c.Sources, ",")
	case fun == "state.top", fun == "state.template":
		c.Name = fun + " " + Truncate(msgpack.Text(msgpack.At(args, 0)))
	default:
		c.Name, c.Inline = fmt.Sprintf("%s %.4x", fun, msgpack.Digest(args)), true
		c.Given = c.Name
	}
	return c.noting(args)
}

// noting returns the call with a sign if some of its arguments are not all known.
func (c Call) noting(args msgpack.Value) Call {
	if c.Given != "" && bytes.Contains(args, []byte(Masked)) {
		c.Given += Masked
	}
	return c
}

// namesIn returns the sorted names in a list, or in a text with commas.
func namesIn(v msgpack.Value) (names []string) {
	for _, item := range append(slices.Collect(msgpack.Items(v)), v) {
		if msgpack.KindOf(item) != msgpack.Array {
			names = append(names, strings.Split(cmp.Or(msgpack.Text(item), msgpack.Value(item).String()), ",")...)
		}
	}
	for i, name := range names {
		names[i] = Truncate(strings.TrimSpace(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
