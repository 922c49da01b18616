package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
)

// The kinds of [api.Problem]. All but Warning stop the plan.
const (
	Warning                 api.Kind = "warning"
	InvalidConfig           api.Kind = "invalid_config"
	InvalidCluster          api.Kind = "invalid_cluster"
	InvalidService          api.Kind = "invalid_service"
	UnknownModule           api.Kind = "unknown_module"
	InvalidModule           api.Kind = "invalid_module"
	InvalidCommand          api.Kind = "invalid_command"
	UnidentifiedDependency  api.Kind = "unidentified_dependency"
	AmbiguousDependency     api.Kind = "ambiguous_dependency"
	UnknownCluster          api.Kind = "unknown_cluster"
	RequiredDependency      api.Kind = "required_dependency"
	RequiredLocalDependency api.Kind = "required_local_dependency"
	AutoServiceMissing      api.Kind = "auto_service_missing"
	SingleDependency        api.Kind = "single_dependency"
	DependencyCycle         api.Kind = "dependency_cycle"
	InvalidNodeService      api.Kind = "invalid_node_service"
	MatchRequired           api.Kind = "match_required"
	UnsupportedAffinity     api.Kind = "unsupported_affinity"
	InvalidAffinity         api.Kind = "invalid_affinity"
	InvalidReference        api.Kind = "invalid_reference"
)

func (p *planner) failf(at *input.Node, kind api.Kind, format string, args ...any) {
	p.failAt(at.Line, kind, format, args...)
}

func (p *planner) failAt(line int, kind api.Kind, format string, args ...any) {
	if p.failure == nil {
		p.failure = &api.Problem{File: p.file, Line: line, Kind: kind, Message: fmt.Sprintf(format, args...)}
	}
}

// CycleWarning tells of services that need each other, in the order given, once the
// plan is applied. A plan has no cycle of its own, so leftovers close it.
func (p *Plan) CycleWarning(cycle []string) api.Problem {
	needs := strings.Join(cycle, " needs ") + ", and a rollout has no order"
	w := api.Problem{File: p.file, Line: 1, Kind: Warning, Message: "apart from this file, " + needs + ": remove one of those relations"}
	for _, s := range p.Services {
		if at := slices.Index(cycle, s.ID); at >= 0 {
			if i := slices.IndexFunc(s.Deps, func(d *Dep) bool { return !d.Disabled && d.Target.ID == cycle[at+1] }); i >= 0 {
				w.Line, w.Message = s.Deps[i].line, "with the relations that are left over, "+needs+": give --prune"
			}
		}
	}
	return w
}

// maxWarnings also bounds the search for what a name was meant to be.
const maxWarnings = 100

func (p *planner) warnf(at *input.Node, format string, args ...any) {
	w := api.Problem{File: p.file, Line: at.Line, Kind: Warning, Message: fmt.Sprintf(format, args...)}
	if len(p.Warnings) == maxWarnings {
		w.Message = "there are more warnings: mend these to see them"
	}
	if !p.warned[w] && !p.quiet() {
		p.warned[w], p.Warnings = true, append(p.Warnings, w)
	}
}

func (p *planner) quiet() bool { return len(p.Warnings) > maxWarnings }

// A keySet is the keys that mean something in one place, each with the kind
// of value that it takes, or Absent for several.
type keySet struct {
	keys map[string]msgpack.Kind
	// open is true where other keys are metadata.
	open bool
}

func onlyKeys(keys ...string) keySet {
	v := keySet{keys: map[string]msgpack.Kind{}}
	for _, key := range keys {
		v.keys[key] = msgpack.Absent
	}
	return v
}

var (
	// The root is open for the keys that only hold anchors.
	rootKeys    = keySet{map[string]msgpack.Kind{"modules": msgpack.Map, "clusters": msgpack.Map, "nodes": msgpack.Map, "services": msgpack.Map}, true}
	clusterKeys = onlyKeys("services")
	serviceKeys = keySet{map[string]msgpack.Kind{
		"module": msgpack.Str, "affinity": msgpack.Absent, "deps": msgpack.Map, "options": msgpack.Map, "commands": msgpack.Map, "nodes": msgpack.Map,
	}, true}
	nodeKeys      = keySet{map[string]msgpack.Kind{"fqdn": msgpack.Str, "hostname": msgpack.Str, "tags": msgpack.Map, "services": msgpack.Absent}, true}
	depKeys       = onlyKeys("module", "service", "cluster", "required", "local", "single", "auto", "disabled")
	ruleKeys      = onlyKeys("type", "match", "values")
	conditionKeys = onlyKeys("match", "values")
	entryKeys     = onlyKeys("cluster", "service", "options")
	stepKeys      = onlyKeys("fun", "arg", "kwarg")
)

// synonyms are what people write for a key, beside its misspellings.
var synonyms = map[string]string{
	"dependencies": "deps", "depends": "deps", "depends_on": "deps", "requires": "deps", "opts": "options",
	"labels": "tags", "machines": "nodes", "hosts": "nodes", "minions": "nodes", "placement": "affinity",
}

// checkKeys warns of the keys of m that have no effect, or where those are
// metadata, of the ones that look as if they were meant to have.
func (p *planner) checkKeys(m *input.Node, where string, v keySet) {
	for _, f := range m.Fields() {
		if _, known := v.keys[f.Key]; known {
			continue
		}
		var fitting []string
		for key, kind := range v.keys {
			if kind == msgpack.Absent || kind == f.Value.Kind() || kind == msgpack.Map && f.Value.IsList() {
				fitting = append(fitting, key)
			}
		}
		slices.Sort(fitting)
		meant := nearest(f.Key, fitting)
		if slices.Contains(fitting, synonyms[f.Key]) {
			meant = synonyms[f.Key]
		}
		if meant != "" {
			const format = "%s has the key %.60q, which has no effect: did you mean %q?"
			p.warnf(f.Value, format, where, f.Key, meant)
			if p.misspelt == nil {
				p.misspelt = &api.Problem{File: p.file, Line: f.Value.Line, Kind: InvalidConfig, Message: fmt.Sprintf(format+" Until it is mended, nothing is pruned.", where, f.Key, meant)}
			}
		} else if !v.open {
			p.warnf(f.Value, "%s has the key %.60q, which has no effect: it takes %s", where, f.Key, strings.Join(fitting, ", "))
		}
	}
}

// nearest returns the name that given is probably a misspelling of, or "".
func nearest(given string, names []string) (best string) {
	given = strings.ToLower(given)
	least := 2 + min(len(given)/6, 1)
	for _, name := range names {
		if differ := len(name) - len(given); differ >= least || -differ >= least || len(name) > 256 {
			continue
		}
		distance := levenshtein.ComputeDistance(given, strings.ToLower(name))
		if distance == 2 && slices.Equal(letters(given), letters(name)) {
			distance = 1 // two letters are swapped
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}

func letters(s string) []rune { return slices.Sorted(slices.Values([]rune(strings.ToLower(s)))) }

// suggest asks whether given is a misspelling of one of names, or else gives the fix.
func suggest(given string, names []string, fix string) string {
	if meant := nearest(given, names); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return fix
}

func keysOf(m *input.Node) []string {
	return api.List(m.Fields(), func(f input.Field) string { return f.Key })
}
