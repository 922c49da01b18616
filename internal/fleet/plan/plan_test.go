package plan_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/fleet/plan"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
)

func asJSON(p *plan.Plan) ledger.Value { return lt.JSON(render(p)) }

func render(p *plan.Plan) string {
	var out bytes.Buffer
	w := bufio.NewWriter(&out)
	p.WriteJSON(w, nil)
	lt.Check(w.Flush())
	return out.String()
}

func cases() (all []ledger.Value) {
	for line := range bytes.Lines(lt.Must(os.ReadFile("testdata/cases.jsonl"))) {
		all = append(all, lt.JSON(string(line)))
	}
	return all
}

// The cases hold the answers of Masson 0.2.1.
func TestMassonsCases(t *testing.T) {
	for _, c := range cases() {
		for format, text := range map[string][]byte{"json": []byte(c.Get("input").String()), "yaml": input.AppendYAML(nil, c.Get("input"))} {
			t.Run(msgpack.Text(c.Get("name"))+"/"+format, func(t *testing.T) {
				p, err := plan.Make("f", text)
				if problem, ok := errors.AsType[*api.Problem](err); ok || c.Get("error") != nil {
					if !ok || string(problem.Kind) != msgpack.Text(c.Get("error")) || problem.Line < 1 {
						t.Fatalf("got %v, want %s", err, c.Get("error"))
					}
					return
				}
				got := asJSON(p)
				if msgpack.Digest(msgpack.Set(got, "order", nil)) != msgpack.Digest(c.Get("want")) {
					t.Errorf("got  %s\nwant %s", got, c.Get("want"))
				}
				var order []string
				var edges [][]string
				lt.Check(errors.Join(got.Get("order").Decode(&order), got.Get("edges").Decode(&edges)))
				for _, edge := range edges {
					if slices.Index(order, edge[0]) >= slices.Index(order, edge[1]) {
						t.Errorf("%v is against the order %v", edge, order)
					}
				}
			})
		}
	}
}

const (
	onA, onB = "affinity: {type: nodes, values: a}", "affinity: {type: nodes, values: b}"
	twoNodes = "\nnodes: {a: true, b: {tags: {role: data}}}"
)

// prod is a file with one cluster, whose services are on line 2.
func prod(modules, services string) string {
	return "modules: {" + modules + "}\nclusters: {prod: {services: {" + services + "}}}" + twoNodes
}

// at follows a path with slashes.
func at(v ledger.Value, path string) string {
	for key := range strings.SplitSeq(path, "/") {
		v = v.Get(key)
	}
	return strings.ReplaceAll(v.String(), `"`, "")
}

func TestOurChoices(t *testing.T) {
	for name, c := range map[string]struct{ file, path, want string }{
		"dependencies are independent": {
			prod("pg: {}", "db: {module: pg}, other: true, web: {deps: {a: {service: other}, b: pg}}"), "services/prod:web/deps/b/service", "db",
		},
		"a service overrides its module": {
			prod("web: {options: {a: 1, b: 1}}", "web: {options: {b: 2}, "+onA+"}"), "services/prod:web/instances/a/options", "{a:1,b:2}",
		},
		"a namesake elsewhere keeps its edge": {
			"clusters: {x: {services: {db: {deps: {up: {service: 'y:db'}}}}}, y: {services: {db: true}}}", "edges", "[[y:db,x:db]]",
		},
		"what auto creates is seen by all": {
			prod("ntp: {}", "a: {deps: {t: ntp}}, z: {deps: {t: {module: ntp, auto: true}}}"), "services/prod:a/deps/t/disabled", "false",
		},
		"and looks in its own cluster": {
			"modules: {m: {deps: {d: db}}}\nclusters: {x: {services: {a: {deps: {t: {module: m, cluster: y, auto: true}}}}}, y: {services: {db: true}}}",
			"edges", "[[y:db,y:m],[y:m,x:a]]",
		},
		"the least ready id is next": {prod("", "z: true, b: {deps: {d: z}}, c: true, a: {deps: {d: c}}"), "order", "[prod:c,prod:a,prod:z,prod:b]"},
		"services affinity adds no edge": {
			prod("", "z: {"+onB+"}, a: {affinity: {type: services, values: z}}"), "nodes/b/services edges order", "[prod:a,prod:z] [] [prod:a,prod:z]",
		},
		"and sees what auto has placed": {
			prod("ntp: {}", "z: {"+onB+", deps: {t: {module: ntp, auto: true}}}, a: {affinity: {type: services, match: none, values: ['prod:ntp']}}"),
			"nodes/a/services", "[prod:a]",
		},
		"an untagged node has none of a tag's values": {
			prod("", "s: {affinity: {type: tags, values: {role: {match: none, values: data}}}}"), "nodes/a/services nodes/b/services", "[prod:s] []",
		},
		"an fqdn may differ from the key": {
			"modules: {m: {}}\nclusters: {p: {services: {s: {affinity: {type: nodes, values: x.example}, deps: {d: {module: m, auto: true}}}}}}\nnodes: {n: {fqdn: x.example}}",
			"nodes/n/services", "[p:m,p:s]",
		},
		"optional dependencies are disabled": {
			prod("", "s: {deps: {a: {module: m, cluster: mars}, b: {service: none, disabled: false}}}"),
			"services/prod:s/deps/a/disabled services/prod:s/deps/b/disabled", "true true",
		},
		"true and null add no options": {
			"clusters: {p: {services: {s: {affinity: {values: []}, options: {prototype: 1}}}}}\nnodes: {a: {services: {'p:s': true}}, b: {services: {'p:s': null}}}",
			"services/p:s/instances/a/options services/p:s/instances/b/options", "{prototype:1} {prototype:1}",
		},
		"an entry never places": {"clusters: {p: {services: {s: true}}}\nnodes: {a: {services: {'p:s': {x: 1}}}}", "nodes/a/services", "[]"},
		"results are not scanned again": {
			prod("", "db: {"+onA+", options: {x: '$${a}'}}, s: {"+onA+", deps: {d: {service: db, single: yes}}, options: {x: '<${deps.d.options.x}>'}}"),
			"services/prod:s/instances/a/options", "{x:<${a}>}",
		},
		"values stay as they were written": {
			prod("", "s: {"+onA+", options: {mode: 0644, day: 2026-01-31, v: 1.10, text: 'v${options.v}', on: yes}}"),
			"services/prod:s/instances/a/options", "{day:2026-01-31,mode:0644,on:yes,text:v1.10,v:1.1}",
		},
		"anchors and merge keys work": {
			"x-base: &base {" + onA + ", options: &o {a: 1, b: 1}}\n" + prod("", "s: {<<: *base, options: {<<: [*o, {a: 3, c: 3}], b: 2}}"),
			"services/prod:s/instances/a/options", "{a:1,b:2,c:3}",
		},
	} {
		p, err := plan.Make("f", []byte(c.file))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var got []string
		for path := range strings.FieldsSeq(c.path) {
			got = append(got, at(asJSON(p), path))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestErrorsGiveTheLineTheKindAndTheFix(t *testing.T) {
	doubling := "s0: {" + onA + ", options: {x: abcdefgh}}"
	for i := range 40 {
		doubling += fmt.Sprintf(", s%d: {%s, deps: {d: {service: s%d, single: true}}, options: {x: [%s, %[4]s]}}", i+1, onA, i, "'${deps.d.options.x}'")
	}
	for file, want := range map[string]string{
		prod("ntp: {}, x: {}", "ntp: {module: x}, s: {deps: {t: {module: ntp, auto: true}}}"):              "f:2: invalid_service: the dependency t of prod:s would create prod:ntp",
		prod("", "a: {deps: {d: b}}, b: {deps: {d: c}}, c: {deps: {d: b}}"):                                "f:2: dependency_cycle: prod:b needs prod:c needs prod:b: remove",
		prod("", "a: {affinity: {type: services, values: b}}, b: {affinity: {type: services, values: a}}"): "f:2: dependency_cycle: prod:a is placed by prod:b is placed by prod:a",
		prod("", "a: {affinity: {type: services, values: nope}}"):                                          "f:2: invalid_affinity",
		prod("", "a: {affinity: {type: nodes, match: some, values: a}}"):                                   "invalid_affinity: an affinity of prod:a has the match \"some\": write all, any or none",
		prod("", "a: {affinity: {type: nodes, values: {a: false}}}"):                                       "f:2: invalid_affinity",
		prod("", "a: {affinity: {type: tags, values: {role: []}}}"):                                        "f:2: invalid_affinity",
		prod("", "a: {affinity: {type: tags, match: any, values: {role: [x, y]}}}"):                        "f:2: match_required",
		prod("", "a: {deps: {d: {service: nope, auto: true}}}"):                                            "f:2: auto_service_missing",
		prod("", "a: {deps: {d: {module: m, cluster: prd, auto: true}}}"):                                  `f:2: unknown_cluster: the dependency d of prod:a is in the cluster "prd", which is not defined: did you mean "prod"?`,
		prod("postgres: {}", "a: {module: postgers}"):                                                      `f:2: unknown_module: prod:a uses the module "postgers", which is not defined: did you mean "postgres"?`,
		prod("m: {options: {x: '${node.fdqn}'}}", "m: {"+onA+"}"):                                          `f:1: invalid_reference: in the options of prod:m on a, ${node.fdqn} finds no "fdqn": did you mean "fqdn"?`,
		prod("", "a: {"+onA+", options: {x: '${node'}}"):                                                   "invalid_reference",
		prod("", "a: {"+onA+", options: {x: '${instances.*.options}'}}"):                                   "has a ${ itself",
		prod("", doubling):                           "come to more than 16 MiB",
		prod("", "a: 7"):                             "f:2: invalid_service: service prod:a is 7: write a map, or true",
		prod("", "'a:b': true"):                      "f:2: invalid_service",
		"\n\nclusters: {prod: text}":                 "f:3: invalid_cluster",
		"{\n\"nodes\": {\n\"a\": {\"id\": \"b\"}}}":  "f:3: invalid_config",
		"nodes:\n  a: {services: {'mars:web': {}}}":  "f:2: invalid_node_service",
		"nodes:\n  a: true\n  b: true\n  a: {ip: 1}": `f:4: invalid_config: the key "a" is also on line 2`,
		"# nothing yet\n":                            "f:1: invalid_config: it is empty",
	} {
		if _, err := plan.Make("f", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.300s\ngot  %v\nwant %s", file, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for file, want := range map[string]string{
		prod("", "s: {afinity: {values: []}}"):                                      `f:2: warning: service prod:s has the key "afinity", which has no effect: did you mean "affinity"?`,
		prod("s: {dependencies: {}}", "s: true"):                                    `f:1: warning: module s has the key "dependencies", which has no effect: did you mean "deps"?`,
		prod("", "s: {deps: {d: {module: s, requierd: true}}}"):                     `did you mean "required"?`,
		prod("", "s: {deps: {d: {module: s, optional: true}}}"):                     "it takes auto, cluster,",
		prod("", "s: {affinity: {type: nodes, mach: none, values: a}}"):             `did you mean "match"?`,
		prod("", "s: {affinity: {type: tags, values: {rol: data}}}"):                `no node has the tag "rol": did you mean "role"?`,
		prod("", "s: {affinity: {type: tags, values: {role: dta}}}"):                `did you mean "data"?`,
		prod("", "s: {affinity: {type: nodes, values: elsewhere}}"):                 `there is no node "elsewhere"`,
		prod("", "s: {commands: {go: {fun: a.b, args: [1]}}}"):                      `did you mean "arg"?`,
		prod("pg: {}", "db: {module: pg}, s: {deps: {d: db}}"):                      `did you mean {service: "prod:db"}?`,
		prod("", "s: {affinity: {type: nodes, match: all, values: [a, b]}}"):        "did you mean match: any?",
		prod("", "s: {commands: {go: echo hi}}"):                                    "is no Salt function",
		prod("postgress: {}", "postgres: true"):                                     "is one of them misspelt?",
		"cluster: {prod: true}":                                                     `did you mean "clusters"?`,
		"nodes: {a: {tag: {role: x}}}":                                              `did you mean "tags"?`,
		"clusters: {p: {services: {s: true}}}\nnodes: {a: {services: {'p:s': {}}}}": "f:2: warning: p:s does not run on a, so this entry is dropped",

		prod("", "s: {notes: text, owner: ops, dept: web}"):               "",
		"x-anchors: {}\nnodes: {a: {ip: 192.0.2.1, rack: 4}}":             "",
		string(lt.Must(os.ReadFile("../../../docs/examples/fleet.yaml"))): "",
	} {
		got := lt.Must(plan.Make("f", []byte(file))).Warnings
		if want == "" && got != nil || want != "" && (len(got) != 1 || !strings.Contains(got[0].Error(), want)) {
			t.Errorf("%s\ngot  %v\nwant %s", file, got, want)
		}
	}
}

func FuzzMake(f *testing.F) {
	for _, seed := range lt.Mutants(lt.Must(os.ReadFile("../../../docs/examples/fleet.yaml")), 300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := plan.Make("f", text)
		if err == nil {
			asJSON(p)
		} else if _, ok := errors.AsType[*api.Problem](err); !ok {
			t.Errorf("%v is no problem of the file", err)
		}
	})
}
