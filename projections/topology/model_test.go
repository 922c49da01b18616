package topology_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections/topology"
)

func kindOf(err error) string {
	if e, ok := errors.AsType[*topology.Error](err); ok {
		return string(e.Kind)
	} else if err != nil {
		return err.Error()
	}
	return ""
}

// eachCase runs the recorded answers of Juju 0.7 against do, which start returns.
func eachCase(t *testing.T, start func(*testing.T) (do func(op ledger.Value) (ledger.Value, error))) {
	for line := range bytes.Lines(lt.Must(os.ReadFile("testdata/cases.jsonl"))) {
		c := lt.JSON(string(line))
		t.Run(msgpack.Text(c.Get("name")), func(t *testing.T) {
			do := start(t)
			for step := range msgpack.Items(c.Get("steps")) {
				got, err := do(msgpack.Only(step, "op", "args"))
				if kindOf(err) != msgpack.Text(msgpack.Get(step, "error")) || msgpack.Digest(got) != msgpack.Digest(msgpack.Get(step, "want")) {
					t.Fatalf("%s: got %s, %v", ledger.Value(step), got, err)
				}
			}
			if got := lt.Must(do(lt.JSON(`{"op":"dump"}`))); msgpack.Digest(got) != msgpack.Digest(c.Get("dump")) {
				t.Errorf("the dump is %s, want %s", got, c.Get("dump"))
			}
			if _, err := do(lt.JSON(`{"op":"parse","args":{"data":` + c.Get("dump").String() + "}}")); err != nil {
				t.Errorf("its own dump: %v", err)
			}
		})
	}
}

func TestJujusCases(t *testing.T) {
	eachCase(t, func(*testing.T) func(ledger.Value) (ledger.Value, error) { return new(topology.Topology).Do })
}

func yaml(text string) ledger.Value {
	n, err := input.ParseYAML([]byte(text))
	if err != nil {
		panic(err)
	}
	return n.Pack()
}

// op reads `name {args}`.
func op(text string) ledger.Value {
	name, args, _ := strings.Cut(text, " ")
	return yaml(fmt.Sprintf("{op: %s, args: %s}", name, args))
}

const nested = `{version: 2, machines: {m1: {}, m2: {}}, unit-sequence: {web: 2, logs: 1, tail: 0},
  services: {
    s1: {name: web, units: {u1: {sequence: 0, machine: m1}, u2: {sequence: 1, container: null}}},
    s2: {name: logs, units: {u3: {sequence: 0, container: u1}}},
    s3: {name: tail, units: {}}},
  relations: {
    r1: {interface: syslog, scope: container, services: {s1: {name: out, role: server}, s2: {name: in, role: client}}},
    r2: {interface: pipe, scope: container, services: {s2: {name: out, role: server}, s3: {name: in, role: client}}}}}`

func loaded() *topology.Topology {
	t := new(topology.Topology)
	lt.Check(t.Load(yaml(nested)))
	return t
}

func TestRefusalsChangeNothing(t *testing.T) {
	dump := func(old, text string) string {
		if !strings.Contains(nested, old) {
			panic(old)
		}
		return "parse {data: " + strings.Replace(nested, old, text, 1) + "}"
	}
	for want, ops := range map[topology.Kind][]string{
		topology.ErrIncompatibleVersion: {dump("version: 2", "version: 1"), dump("version: 2,", "")},
		topology.ErrInvalidDump: {
			"parse {data: [1]}", dump("machines:", "mashines:"), dump("{m1: {}, m2: {}}", "[m1]"), dump("m2: {}", "m2: 7"),
			dump("web: 2", "web: 1"), dump("web: 2,", ""), dump("tail: 0", "tail: -1"), dump("sequence: 1", "sequence: 0"),
			dump("sequence: 1", "sequence: x"), dump("machine: m1", "machine: m9"), dump("name: tail", "name: web"),
			dump("name: tail", "name: a/b"), dump("u3:", "u1:"), dump("container: u1", "container: u9"),
			dump("container: u1", "container: u3"), dump("container: u1", "container: u1, machine: m1"),
			dump("syslog, scope: container", "syslog, scope: global"), dump("pipe, scope: container", "pipe, scope: wide"),
			dump("s3: {name: in, role: client}", "s9: {name: in, role: client}"), dump("s3: {name: in, role: client}", "s3: {name: in, role: server}"),
		},
		topology.ErrHasSubordinates: {
			"remove_service_unit {service_id: s1, unit_id: u1}", "remove_relation {relation_id: r1}",
			"unassign_service_from_relation {relation_id: r1, service_id: s1}", "unassign_service_from_relation {relation_id: r1, service_id: s2}",
		},
		topology.ErrInvalidContainer: {
			"add_service_unit {service_id: s3, unit_id: u9, container_id: u3}", "add_service_unit {service_id: s1, unit_id: u9, container_id: u1}",
		},
		topology.ErrUnitIsSubordinate: {"assign_service_unit_to_machine {service_id: s2, unit_id: u3, machine_id: m1}"},
		topology.ErrAlreadyInRelation: {"assign_service_to_relation {relation_id: r1, service_id: s2, name: x, role: server}"},
		topology.ErrInvalidArgument: {
			"add_relation {relation_id: r9, relation_type: x, relation_scope: wide}", "add_machine {machine_id: ''}",
			"add_service {service_id: '', service_name: x}", "add_service {service_id: s9, service_name: a/b}",
			"add_service_unit {service_id: s1, unit_id: ''}", "add_service_unit {service_id: s2, unit_id: u9, container_id: ''}",
			"add_relation {relation_id: '', relation_type: x}", "get_service_unit_id_from_name {unit_name: web}",
			"get_service_unit_id_from_name {unit_name: web/x}", "get_service_unit_id_from_name {unit_name: web/0/0}",
			"has_relation_between_endpoints {endpoints: []}", "get_relation_between_endpoints {endpoints: [{service_name: web}]}",
			"add_machine {machine_id: 7}", "add_machine {machine: m9}", "add_machine {}", "add_machine [m9]", "add_mashine {}",
			"configure_service {service_id: s1, options: 7}",
		},
	} {
		for _, text := range ops {
			top := loaded()
			if _, err := top.Do(op(text)); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %s", text, err, want)
			}
			if !bytes.Equal(top.Dump(), loaded().Dump()) {
				t.Errorf("%s left %s", text, top.Dump())
			}
		}
	}
}

func TestASubordinateRunsWhereItsPrincipalDoes(t *testing.T) {
	top := loaded()
	hosts := func() string { return fmt.Sprint(lt.Must(top.ServiceHosts("s2")), lt.Must(top.Unit("u3")).Host) }
	got := []string{hosts()}
	lt.Check(top.UnassignUnit("s1", "u1"))
	got = append(got, hosts())
	lt.Check(top.AssignUnit("s1", "u1", "m2"))
	got = append(got, hosts())
	if fmt.Sprint(got) != "[[m1]m1 [] [m2]m2]" {
		t.Errorf("got %q", got)
	}
}

func TestEndpointsHaveOneRuleAndTheLeastMatch(t *testing.T) {
	top := loaded()
	for _, id := range []string{"r5", "r3", "r4"} {
		lt.Check(top.AddRelation(id, "http", topology.Global))
		lt.Check(top.JoinRelation(id, "s1", topology.Member{Name: "site", Role: "server"}))
	}
	for endpoint, want := range map[string]string{"http, relation_scope: global": `"r3"true`, "http, relation_scope: container": "nullfalse", "ftp": "nullfalse"} {
		args := " {endpoints: [{service_name: web, relation_name: site, relation_type: " + endpoint + "}]}"
		got := lt.Must(top.Do(op("get_relation_between_endpoints"+args))).String() + lt.Must(top.Do(op("has_relation_between_endpoints"+args))).String()
		if got != want {
			t.Errorf("%s: got %s, want %s", endpoint, got, want)
		}
	}
}

func TestWhatGoesInAndOutIsACopy(t *testing.T) {
	top, options := loaded(), yaml("{port: 80}")
	lt.Check(top.ConfigureService("s1", topology.ServiceConfig{Options: options}))
	clear(options)
	clear(top.ServiceConfig("s1").Options)
	clear(lt.Must(top.Relation("r1")).Members)
	clear(top.Machines())
	if got := top.ServiceConfig("s1").Options.String(); got != `{"port":80}` || !bytes.Equal(top.Dump(), loaded().Dump()) {
		t.Errorf("options %s, dump %s", got, top.Dump())
	}
}

func TestLoadKeepsTheConfigurationOfWhatStays(t *testing.T) {
	top := loaded()
	for _, id := range []string{"s1", "s3"} {
		lt.Check(top.ConfigureService(id, topology.ServiceConfig{Module: "kept"}))
	}
	lt.Check(top.ConfigureUnit("s1", "u1", yaml("{a: 1}")))
	lt.Check(top.Load(yaml(strings.ReplaceAll(nested, "tail", "head"))))
	if got := fmt.Sprint(top.ServiceConfig("s1").Module, top.UnitConfig("u1"), top.ServiceConfig("s3").Module); got != `kept{"a":1}` {
		t.Errorf("got %s", got)
	}
}

func Example() {
	var fleet topology.Topology
	_ = fleet.AddMachine("web01")
	_ = fleet.AddService("s1", "web")
	_, _ = fleet.AddUnit("s1", "u1")
	_ = fleet.AssignUnit("s1", "u1", "web01")

	unit, _ := fleet.Unit("u1")
	fmt.Println(unit.Name, "runs on", unit.Host)
	fmt.Println(errors.Is(fleet.RemoveMachine("web01"), topology.ErrMachineInUse))
	// Output:
	// web/0 runs on web01
	// true
}
