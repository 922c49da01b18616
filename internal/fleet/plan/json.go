package plan

import (
	"bufio"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
)

// WriteJSON writes the plan on one line, followed by the entries of the msgpack
// map more. It holds one instance at a time: with its dependencies listed for
// each, the whole can be far larger than the plan. Flush reports a failure.
func (p *Plan) WriteJSON(w *bufio.Writer, more []byte) {
	edges := [][2]string{}
	for _, s := range p.Services {
		for _, need := range s.Needs() {
			edges = append(edges, [2]string{need, s.ID})
		}
	}
	slices.SortFunc(edges, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })

	out := jsonWriter{Writer: w}
	out.raw("{")
	out.field("order", api.List(p.Services, idOf))
	out.field("edges", edges)
	out.object("services", func() {
		for _, s := range p.Services {
			out.object(s.ID, func() { out.service(s) })
		}
	})
	out.object("nodes", func() {
		for _, n := range p.Nodes {
			ids := api.List(n.Services, idOf)
			slices.Sort(ids)
			out.field(n.ID, map[string]any{"fqdn": n.FQDN, "hostname": n.Hostname, "services": ids})
		}
	})
	for key, value := range msgpack.Pairs(more) {
		out.packed(msgpack.Text(key), value)
	}
	out.raw("}\n")
}

func (w *jsonWriter) service(s *Service) {
	w.field("module", s.Module)
	w.object("deps", func() {
		for _, d := range s.Deps {
			doc := map[string]any{"cluster": d.Cluster, "service": nil, "disabled": d.Disabled}
			if d.Service != "" {
				doc["service"] = d.Service
			}
			w.field(d.Name, doc)
		}
	})
	if len(s.Commands.Fields()) > 0 {
		w.packed("commands", s.Commands.Pack())
	}
	given := map[*Dep]string{}
	w.object("instances", func() {
		for _, i := range s.Instances {
			w.object(i.Node.ID, func() { w.instance(s, i, given) })
		}
	})
}

// instance keeps in given the lists that are the same for all of a service's.
func (w *jsonWriter) instance(s *Service, i *Instance, given map[*Dep]string) {
	w.object("options", func() {
		for _, f := range i.Options.Fields() {
			w.packed(f.Key, f.Value.Pack())
		}
	})
	w.object("deps", func() {
		for _, d := range s.Deps {
			if d.Disabled {
				continue
			} else if d.Local || given[d] == "" {
				ids := api.List(d.Given(i.Node), func(target *Instance) []byte { return msgpack.FromText(target.Node.ID) })
				given[d] = string(msgpack.AppendJSON(nil, msgpack.List(ids...)))
			}
			w.key(d.Name)
			w.raw(given[d])
		}
	})
}

type jsonWriter struct {
	*bufio.Writer
	comma string
}

func (w *jsonWriter) raw(text string) { _, _ = w.WriteString(text) }

func (w *jsonWriter) value(packed []byte) {
	_, _ = w.Write(msgpack.AppendJSON(w.AvailableBuffer(), packed))
}

func (w *jsonWriter) object(name string, fields func()) {
	w.key(name)
	w.raw("{")
	w.comma = ""
	fields()
	w.raw("}")
	w.comma = ","
}

func (w *jsonWriter) key(name string) {
	w.raw(w.comma)
	w.value(msgpack.FromText(name))
	w.raw(":")
	w.comma = ","
}

func (w *jsonWriter) packed(name string, value []byte) {
	w.key(name)
	w.value(value)
}

func (w *jsonWriter) field(name string, value any) {
	packed, _ := msgpack.Marshal(value) // always encodes
	w.packed(name, packed)
}
