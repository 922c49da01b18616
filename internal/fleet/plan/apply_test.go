package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet"
	"jobledger/internal/fleet/plan"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections"
	"jobledger/projections/topology"
)

const keep, prune = false, true

func apply(t *topology.Topology, file string, leftovers bool) api.Difference {
	return lt.Must(lt.Must(plan.Make("f", []byte(file))).Apply(t, leftovers))
}

// Each case is applied over the one before, so every sort of change occurs.
func TestEachMinionIsToldWhatThePlanSays(t *testing.T) {
	var top topology.Topology
	for _, c := range cases() {
		if c.Get("error") != nil {
			continue
		}
		name, file := msgpack.Text(c.Get("name")), c.Get("input").String()
		for _, leftovers := range []bool{keep, prune} {
			before := top.Dump()
			apply(&top, file, leftovers)
			if leftovers == keep && !keepsAll(before, &top) {
				t.Errorf("%s removed something from %s", name, before)
			}
			if again := apply(&top, file, leftovers); len(again.Steps) > 0 || leftovers == prune && len(again.Kept) > 0 {
				t.Errorf("%s, the second time: %v", name, again)
			}
			lt.Check(new(topology.Topology).Load(top.Dump()))
		}
		told := 0
		for _, machine := range top.Machines() {
			for service, role := range fleet.Roles(&top, machine) {
				told++
				got := lt.Must(ledger.ValueOf(map[string]any{"options": role.Options, "deps": nodesOf(role)}))
				if want := c.Get("want").Get("services").Get(service).Get("instances").Get(machine); msgpack.Digest(got) != msgpack.Digest(want) {
					t.Errorf("%s: %s on %s is %s, want %s", name, service, machine, got, want)
				}
			}
		}
		for _, service := range msgpack.Pairs(c.Get("want").Get("services")) {
			told -= msgpack.Len(msgpack.Get(service, "instances"))
		}
		if told != 0 {
			t.Errorf("%s: %d instances too many", name, told)
		}
	}
}

func keepsAll(before ledger.Value, after *topology.Topology) bool {
	var old topology.Topology
	lt.Check(old.Load(before))
	lacks := func(ids []string, has func(string) bool) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return !has(id) })
	}
	for _, id := range old.Services() {
		if slices.ContainsFunc(lt.Must(old.ServiceUnits(id)), func(u topology.Unit) bool { return !after.HasUnit(u.ID) }) {
			return false
		}
	}
	return !lacks(old.Machines(), after.HasMachine) && !lacks(old.Services(), after.HasService) && !lacks(old.Relations(), after.HasRelation)
}

func nodesOf(role api.Role) map[string][]string {
	deps := map[string][]string{}
	for name, given := range role.Deps {
		instances, _ := given.([]api.Instance)
		if one, ok := given.(api.Instance); ok {
			instances = append(instances, one)
		}
		deps[name] = []string{}
		for _, i := range instances {
			deps[name] = append(deps[name], msgpack.Text(i.Node.Get("id")))
		}
	}
	return deps
}

func placement(top *topology.Topology) string {
	var units []string
	for _, id := range top.Services() {
		for _, u := range lt.Must(top.ServiceUnits(id)) {
			principal, _ := top.Unit(u.Principal)
			units = append(units, u.Name+"@"+u.Machine+principal.Name)
		}
	}
	return strings.ReplaceAll(strings.Join(units, " "), "prod:", "")
}

func TestSubordinates(t *testing.T) {
	const carried, modules = "deps: {d: {module: jdk, auto: true, local: true}}", "ntp: {}, jdk: {deps: {t: {module: ntp, auto: true, local: true}}}"
	var top topology.Topology
	for _, step := range []struct {
		why, services string
		leftovers     bool
		want          string
	}{
		{"they do not nest", "web: {" + onA + ", " + carried + "}", keep, "jdk/0@web/0 ntp/0@a web/0@a"},
		{"one keeps its principal", "web: {" + onA + ", " + carried + "}, api: {affinity: {values: []}, " + carried + "}", keep,
			"api/0@a api/1@b jdk/0@web/0 jdk/1@api/1 ntp/0@a ntp/1@b web/0@a"},
		{"also one that is left over", "api: {affinity: {values: []}, " + carried + "}", keep,
			"api/0@a api/1@b jdk/0@web/0 jdk/1@api/1 ntp/0@a ntp/1@b web/0@a"},
		{"until it is pruned", "api: {affinity: {values: []}, " + carried + "}", prune, "api/0@a api/1@b jdk/1@api/1 jdk/2@api/0 ntp/0@a ntp/1@b"},
		{"an affinity of its own makes it ordinary", "api: {" + onA + ", " + carried + "}, jdk: {" + onB + "}", prune,
			"api/0@a jdk/3@a jdk/4@b ntp/2@jdk/3 ntp/3@jdk/4"},
		{"as does a dependency that is not local", "web: {" + onA + ", deps: {d: {module: ntp, auto: true}}}", prune, "ntp/4@a web/1@a"},
	} {
		apply(&top, prod(modules, step.services), step.leftovers)
		if placement(&top) != step.want {
			t.Fatalf("%s: got %s, want %s", step.why, placement(&top), step.want)
		}
	}
}

func TestTheDifference(t *testing.T) {
	var top topology.Topology
	lt.Check(top.AddService("by hand", "prod:db"))
	lt.Must(top.AddUnit("by hand", "prod:db@b"))
	apply(&top, prod("", "db: {"+onA+", options: {port: 1, at: '${node.id}'}}, old: true, web: {"+onA+", deps: {d: old}}"), keep)
	next := prod("", "db: {"+onB+", options: {port: 2, at: '${node.id}'}, commands: {go: a.b}}, web: {"+onA+", deps: {d: {service: db, single: true}}, options: {x: 1}}")
	want := "{[{add relations  [prod:web/d~2]} {add units prod:db [b]} {change relations  [prod:web/d]} {change options prod:web [x]} {change settings prod:db [commands]}] " +
		"[{remove services  [prod:old]} {remove relations  [prod:web/d]} {remove units prod:db [a prod:db/0]}]}"
	if got := fmt.Sprint(apply(&top, next, keep)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	// The unit that is left over keeps its options, and is no longer the dependency.
	roles := fleet.Roles(&top, "a")
	if got := fmt.Sprint(roles["prod:db"].Options, slices.Collect(maps.Values(nodesOf(roles["prod:web"])))); got != `{"at":"a","port":1} [[b]]` {
		t.Errorf("got %s", got)
	}
	apply(&top, strings.Replace(next, "single: true", "disabled: true", 1), keep)
	if deps := fleet.Roles(&top, "a")["prod:web"].Deps; len(deps) > 0 || !top.HasRelation("prod:web/d~2") {
		t.Errorf("a dependency that is disabled gives %v", deps)
	}
	if _, err := lt.Must(plan.Make("f", []byte(prod("", "a/b: true")))).Apply(&top, keep); !strings.HasPrefix(err.Error(), "f:2: invalid_argument") {
		t.Errorf("a name with a slash: %v", err)
	}
}

// largeFleet has 10,000 nodes and 200 services: 198 in chains, on 100 nodes
// each, and two that those bring to every node. That is 39,800 instances.
func largeFleet() []byte {
	var b strings.Builder
	b.WriteString("modules:\n  agent: {options: {id: '${node.fqdn}'}}\n  ntp: {}\nclusters:\n  prod:\n    services:\n")
	for i := range 198 {
		fmt.Fprintf(&b, "      s%03d:\n        affinity: {type: tags, values: {pool: p%d}}\n        commands: {start: state.apply}\n", i, i%100)
		b.WriteString("        options: {port: 80, address: '${node.ip}:${options.port}', backends: '${deps.back.*.options.address}'}\n")
		b.WriteString("        deps:\n          agent: {module: agent, auto: true, local: true}\n          ntp: {module: ntp, auto: true, local: true}\n")
		fmt.Fprintf(&b, "          back: {service: s%03d, disabled: %t}\n", i-1, i%10 == 0)
	}
	b.WriteString("nodes:\n")
	for i := range 10_000 {
		fmt.Fprintf(&b, "  n%05d.example.com: {ip: 10.0.%d.%d, tags: {pool: p%d, zone: z%d}}\n", i, i/256, i%256, i%100, i%7)
	}
	return []byte(b.String())
}

// BenchmarkPlan is what `topology plan --json` does, but for the transport.
func BenchmarkPlan(b *testing.B) {
	text := largeFleet()
	for b.Loop() {
		p := lt.Must(plan.Make("f", text))
		lt.Must(lt.Must(plan.Make("f", text)).Apply(new(topology.Topology), keep))
		b.ReportMetric(float64(len(render(p)))/1e6, "MB")
	}
}

// BenchmarkApply records that plan in an empty ledger, until it can be read.
func BenchmarkApply(b *testing.B) {
	text := largeFleet()
	for b.Loop() {
		b.StopTimer()
		log, _ := lt.Log(b)
		store := lt.Must(projections.Open(b.TempDir(), log, projections.Options{Views: []projections.View{topology.View}}))
		b.StartTimer()
		p := lt.Must(plan.Make("f", text))
		_, _, err := topology.NewWriter(log, store).Update(b.Context(), topology.Change{User: "b"}, func(t *topology.Topology) error {
			_, err := p.Apply(t, keep)
			return err
		})
		lt.Check(err)
		lt.Check(store.Close())
	}
}
