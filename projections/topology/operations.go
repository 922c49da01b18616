package topology

import (
	"strings"

	"jobledger/internal/encoding/msgpack"
)

// An operation is a name on the wire, bound to the model.
type operation struct {
	params []string
	run    func(*Topology, args) (any, error)
}

func query(params string, run func(*Topology, args) (any, error)) operation {
	return operation{strings.Fields(params), run}
}

func command(params string, run func(*Topology, args) error) operation {
	return query(params, func(t *Topology, a args) (any, error) { return nil, run(t, a) })
}

// ofUnit is a query about a unit, inside its service if params names one.
func ofUnit(params string, part func(*Topology, Unit) any) operation {
	return query(params, func(t *Topology, a args) (any, error) {
		u, err := t.Unit(a.unit())
		if a.value("service_id") != nil {
			u, err = t.serviceUnit(a.service(), a.unit())
		}
		return part(t, u), err
	})
}

func ofRelation(part func(Relation) any) operation {
	return query("relation_id", func(t *Topology, a args) (any, error) {
		r, err := t.Relation(a.relation())
		return part(r), err
	})
}

func between(part func(id string) any) operation {
	return query("endpoints", func(t *Topology, a args) (any, error) {
		endpoints, err := a.endpoints()
		if err != nil {
			return nil, err
		}
		id, err := t.relationBetween(endpoints...)
		return part(id), err
	})
}

func orNull(id string) any {
	if id == "" {
		return nil
	}
	return id
}

// operations are the stored format of a change. A new one that changes anything
// needs a new format: an older ledger would refuse it, and its view would differ.
var operations = map[string]operation{
	"add_machine":    command("machine_id", func(t *Topology, a args) error { return t.AddMachine(a.machine()) }),
	"remove_machine": command("machine_id", func(t *Topology, a args) error { return t.RemoveMachine(a.machine()) }),
	"configure_machine": command("machine_id node?", func(t *Topology, a args) error {
		return t.ConfigureMachine(a.machine(), a.value("node"))
	}),
	"has_machine":  query("machine_id", func(t *Topology, a args) (any, error) { return t.HasMachine(a.machine()), nil }),
	"get_machines": query("", func(t *Topology, _ args) (any, error) { return t.Machines(), nil }),
	"machine_has_units": query("machine_id", func(t *Topology, a args) (any, error) {
		ids, err := t.MachineUnits(a.machine())
		return len(ids) > 0, err
	}),
	"get_service_units_in_machine": query("machine_id", func(t *Topology, a args) (any, error) { return t.MachineUnits(a.machine()) }),

	"add_service": command("service_id service_name", func(t *Topology, a args) error {
		return t.AddService(a.service(), a.text("service_name"))
	}),
	"remove_service": command("service_id", func(t *Topology, a args) error { return t.RemoveService(a.service()) }),
	"configure_service": command("service_id module? options? commands?", func(t *Topology, a args) error {
		return t.ConfigureService(a.service(), ServiceConfig{a.text("module"), a.value("options"), a.value("commands")})
	}),
	"has_service":      query("service_id", func(t *Topology, a args) (any, error) { return t.HasService(a.service()), nil }),
	"get_services":     query("", func(t *Topology, _ args) (any, error) { return t.Services(), nil }),
	"get_service_name": query("service_id", func(t *Topology, a args) (any, error) { return t.ServiceName(a.service()) }),
	"find_service_with_name": query("service_name", func(t *Topology, a args) (any, error) {
		id, _ := t.ServiceNamed(a.text("service_name"))
		return orNull(id), nil
	}),

	"add_service_unit": query("service_id unit_id container_id?", func(t *Topology, a args) (any, error) {
		if a.value("container_id") != nil {
			return t.AddSubordinate(a.service(), a.unit(), a.text("container_id"))
		}
		return t.AddUnit(a.service(), a.unit())
	}),
	"remove_service_unit": command("service_id unit_id", func(t *Topology, a args) error { return t.RemoveUnit(a.service(), a.unit()) }),
	"assign_service_unit_to_machine": command("service_id unit_id machine_id", func(t *Topology, a args) error {
		return t.AssignUnit(a.service(), a.unit(), a.machine())
	}),
	"unassign_service_unit_from_machine": command("service_id unit_id", func(t *Topology, a args) error {
		return t.UnassignUnit(a.service(), a.unit())
	}),
	"configure_service_unit": command("service_id unit_id options?", func(t *Topology, a args) error {
		return t.ConfigureUnit(a.service(), a.unit(), a.value("options"))
	}),
	"has_service_unit": query("service_id unit_id", func(t *Topology, a args) (any, error) {
		_, err := t.ServiceName(a.service())
		return unitsOfService.has(t, a.service(), a.unit()), err
	}),
	"get_service_units": query("service_id", func(t *Topology, a args) (any, error) {
		_, err := t.ServiceName(a.service())
		return unitsOfService.sorted(t, a.service()), err
	}),
	"get_service_unit_service":      ofUnit("unit_id", func(_ *Topology, u Unit) any { return u.Service }),
	"get_service_unit_sequence":     ofUnit("service_id unit_id", func(_ *Topology, u Unit) any { return u.Sequence }),
	"get_service_unit_name":         ofUnit("service_id unit_id", func(_ *Topology, u Unit) any { return u.Name }),
	"get_service_unit_name_from_id": ofUnit("unit_id", func(_ *Topology, u Unit) any { return u.Name }),
	"get_service_unit_machine":      ofUnit("service_id unit_id", func(_ *Topology, u Unit) any { return orNull(u.Machine) }),
	"get_service_unit_principal":    ofUnit("unit_id", func(_ *Topology, u Unit) any { return orNull(u.Principal) }),
	"get_service_unit_container": ofUnit("unit_id", func(t *Topology, u Unit) any {
		p, err := t.Unit(u.Principal)
		if err != nil {
			return nil
		}
		name, _ := t.ServiceName(p.Service)
		return []any{p.Service, name, p.Sequence, p.ID}
	}),
	"find_service_unit_with_sequence": query("service_id sequence", func(t *Topology, a args) (any, error) {
		id, err := t.unitNumbered(a.service(), a.sequence())
		return orNull(id), err
	}),
	"get_service_unit_id_from_name": query("unit_name", func(t *Topology, a args) (any, error) {
		id, err := t.UnitNamed(a.text("unit_name"))
		return orNull(id), err
	}),

	"add_relation": command("relation_id relation_type relation_scope?", func(t *Topology, a args) error {
		return t.AddRelation(a.relation(), a.text("relation_type"), a.scope())
	}),
	"remove_relation": command("relation_id", func(t *Topology, a args) error { return t.RemoveRelation(a.relation()) }),
	"assign_service_to_relation": command("relation_id service_id name role", func(t *Topology, a args) error {
		return t.JoinRelation(a.relation(), a.service(), Member{a.text("name"), a.text("role")})
	}),
	"unassign_service_from_relation": command("relation_id service_id", func(t *Topology, a args) error {
		return t.LeaveRelation(a.relation(), a.service())
	}),
	"configure_relation": command("relation_id single? local? disabled?", func(t *Topology, a args) error {
		return t.ConfigureRelation(a.relation(), RelationConfig{a.text("single"), msgpack.IsTrue(a.value("local")), msgpack.IsTrue(a.value("disabled"))})
	}),
	"has_relation": query("relation_id", func(t *Topology, a args) (any, error) { return t.HasRelation(a.relation()), nil }),
	"relation_has_service": query("relation_id service_id", func(t *Topology, a args) (any, error) {
		return relationsOf.has(t, a.service(), a.relation()), nil
	}),
	"get_relations":         query("", func(t *Topology, _ args) (any, error) { return t.Relations(), nil }),
	"get_relation_type":     ofRelation(func(r Relation) any { return r.Interface }),
	"get_relation_scope":    ofRelation(func(r Relation) any { return r.Scope }),
	"get_relation_services": ofRelation(func(r Relation) any { return msgpack.Sorted[string, Member](r.Members) }),
	"get_relation_service": query("relation_id service_id", func(t *Topology, a args) (any, error) {
		r, err := t.membership(a.relation(), a.service())
		return []any{r.Interface, r.Members[a.service()]}, err
	}),
	"get_relations_for_service": query("service_id", func(t *Topology, a args) (any, error) {
		joined, err := t.ServiceRelations(a.service())
		list := []map[string]any{}
		for _, r := range joined {
			list = append(list, map[string]any{"relation_id": r.ID, "interface": r.Interface, "scope": r.Scope, "service": r.Members[a.service()]})
		}
		return list, err
	}),
	"get_relation_between_endpoints": between(orNull),
	"has_relation_between_endpoints": between(func(id string) any { return id != "" }),

	"get_version": query("", func(*Topology, args) (any, error) { return dumpVersion, nil }),
	"dump":        query("", func(t *Topology, _ args) (any, error) { return t.Dump(), nil }),
	"parse":       command("data", func(t *Topology, a args) error { return t.Load(a.value("data")) }),
	"reset": command("", func(t *Topology, _ args) error {
		t.Reset()
		return nil
	}),
}
