package plan

import (
	"bufio"
	"slices"

	"jobledger/internal/encoding/msgpack"
)

// WriteJSON writes the plan on one line, followed by the entries of the msgpack
// map more. It holds one instance at a time: with its dependencies listed for
// each, the whole can be far larger than the plan. Flush reports a failure.
func (p *Plan) WriteJSON(w *bufio.Writer, more []byte) {
	order, edges := []string{}, [][2]string{}
	for _, s := range p.Services {
		order = append(order, s.ID)
		for _, need := range s.Needs() {
			edges = append(edges, [2]string{need, s.ID})
		}
	}
	slices.SortFunc(edges, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })

	out := jsonWriter{Writer: w}
	out.object(func() {
		out.field("order", order)
		out.field("edges", edges)
		out.key("services")
		out.object(func() {
			for _, s := range p.Services {
				out.key(s.ID)
				out.object(func() { out.service(s) })
			}
		})
		out.key("nodes")
		out.object(func() {
			for _, n := range p.Nodes {
				ids := []string{}
				for _, s := range n.Services {
					ids = append(ids, s.ID)
				}
				slices.Sort(ids)
				out.field(n.ID, map[string]any{"fqdn": n.FQDN, "hostname": n.Hostname, "services": ids})
			}
		})
		for key, value := range msgpack.Pairs(more) {
			out.packed(msgpack.Text(key), value)
		}
	})
	out.raw("\n")
}

func (w *jsonWriter) service(s *Service) {
	w.field("module", s.Module)
	w.key("deps")
	w.object(func() {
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
	w.key("instances")
	w.object(func() {
		for _, i := range s.Instances {
			w.key(i.Node.ID)
			w.object(func() { w.instance(s, i, given) })
		}
	})
}

// instance keeps in given the lists that are the same for all of a service's.
func (w *jsonWriter) instance(s *Service, i *Instance, given map[*Dep]string) {
	w.key("options")
	w.object(func() {
		for _, f := range i.Options.Fields() {
			w.packed(f.Key, f.Value.Pack())
		}
	})
	w.key("deps")
	w.object(func() {
		for _, d := range s.Deps {
			if d.Disabled {
				continue
			} else if d.Local || given[d] == "" {
				var ids [][]byte
				for _, target := range d.Given(i.Node) {
					ids = append(ids, msgpack.FromText(target.Node.ID))
				}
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

func (w *jsonWriter) object(fields func()) {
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
