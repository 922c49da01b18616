package fleet

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet/plan"
	"jobledger/internal/result"
	"jobledger/ledger"
	"jobledger/projections/topology"
)

// Stages returns how a command rolls out over the services that have it, or over
// the chosen among them. The others still carry the order: a stage comes after
// all that it depends on through them, or with reverse before.
func Stages(t *topology.Topology, command string, chosen []string, reverse bool) ([]api.Stage, error) {
	ids := t.Services()
	if chosen != nil {
		ids = make([]string, len(chosen))
		for i, given := range chosen {
			var err error
			if ids[i], err = findService(t, given); err != nil {
				return nil, err
			}
		}
	}
	stages, commands := map[string]api.Stage{}, map[string]bool{}
	for _, id := range ids {
		all := t.ServiceConfig(id).Commands
		for name := range msgpack.Pairs(all) {
			commands[msgpack.Text(name)] = true
		}
		if steps := all.Get(command); steps != nil {
			stage, err := stageOf(t, id, steps)
			if err != nil {
				return nil, fmt.Errorf("%w: the command %s of %s: %w", ledger.ErrInvalid, command, stage.Service, err)
			}
			stages[stage.Service] = stage
		} else if chosen != nil {
			return nil, fmt.Errorf("the command %.100q of %s: %w; leave that service out", command, nameOf(t, id), ledger.ErrNotFound)
		}
	}
	if len(commands) == 0 {
		return nil, fmt.Errorf("the command %.100q: %w; no service has any: add them with ledger topology apply", command, ledger.ErrNotFound)
	} else if len(stages) == 0 {
		return nil, fmt.Errorf("the command %.100q: %w; the services have [%s]", command, ledger.ErrNotFound, strings.Join(slices.Sorted(maps.Keys(commands)), ", "))
	}

	graph := needs(t)
	staged := func(name string) bool { return stages[name].Service != "" }
	after := map[string][]string{}
	for name := range stages {
		after[name] = slices.DeleteFunc(plan.Reach(graph, name, staged), func(other string) bool { return !staged(other) })
	}
	order, cycle := plan.Order(after)
	if cycle != nil {
		return nil, fmt.Errorf("%w: the services have no order, since %s: remove one of those relations, as topology apply --prune does with leftovers",
			ledger.ErrInvalid, strings.Join(cycle, " needs "))
	}
	if reverse {
		slices.Reverse(order)
		after = plan.Reversed(after)
	}
	ordered := make([]api.Stage, len(order))
	for i, name := range order {
		ordered[i] = stages[name]
		ordered[i].After = append([]string{}, after[name]...)
	}
	return ordered, nil
}

func stageOf(t *topology.Topology, service string, steps ledger.Value) (api.Stage, error) {
	stage := api.Stage{Service: nameOf(t, service), Steps: []api.Step{}}
	stage.Minions, _ = t.ServiceHosts(service)
	for written := range msgpack.Items(asList(steps)) {
		step, err := stepOf(written)
		if err != nil {
			return stage, fmt.Errorf("step %d %w", len(stage.Steps)+1, err)
		}
		stage.Steps = append(stage.Steps, step)
	}
	return stage, nil
}

func asList(v ledger.Value) ledger.Value {
	switch msgpack.KindOf(v) {
	case msgpack.Array:
		return v
	case msgpack.Absent, msgpack.Null:
		return msgpack.List()
	}
	return msgpack.List(v)
}

var isFunction = regexp.MustCompile(`^\w+\.\w+$`).MatchString

func stepOf(written ledger.Value) (api.Step, error) {
	if msgpack.IsText(written) {
		written = msgpack.Set(nil, "fun", written)
	}
	step := api.Step{Fun: msgpack.Text(written.Get("fun")), Arg: asList(written.Get("arg")), Kwarg: msgpack.MapOf()}
	if !isFunction(step.Fun) {
		return step, fmt.Errorf("is %.200s: write a Salt function such as state.apply, or {fun: state.apply, arg: [web]}", written)
	}
	for key, value := range msgpack.Pairs(written) {
		switch name := msgpack.Text(key); {
		case name == "kwarg" && msgpack.KindOf(value) == msgpack.Map:
			step.Kwarg = value
		case name == "kwarg" && msgpack.KindOf(value) != msgpack.Null:
			return step, fmt.Errorf("has the kwarg %.200s: write a map", ledger.Value(value))
		case name != "fun" && name != "arg" && name != "kwarg":
			return step, fmt.Errorf("has the key %.60q: it takes fun, arg and kwarg", name)
		}
	}
	step.Testable = result.HonoursTest(step.Fun)
	return step, nil
}
