package topology

import (
	"cmp"
	"strconv"
	"strings"
)

// A Unit is one instance of a service.
type Unit struct {
	ID, Service string
	// Name is the service's name, a slash, and the Sequence.
	Name     string
	Sequence int
	// Machine is the one that it is assigned to, if any.
	Machine string
	// Principal is the unit that contains it, if it is a subordinate.
	Principal string
	// Host is the machine that it runs on: its own or its principal's, if any.
	Host string
}

type unit struct {
	Service   string `json:"s"`
	Sequence  int    `json:"n"`
	Machine   string `json:"m,omitempty"`
	Principal string `json:"p,omitempty"`
}

// AddUnit adds a unit to a service, and returns its sequence. Sequences are never
// given out twice: the counter belongs to the service's name, and outlives the
// service. It fails with [ErrUnitExists].
func (t *Topology) AddUnit(service, id string) (int, error) {
	if err := t.checkNewUnit(service, id); err != nil {
		return 0, err
	}
	return t.addUnit(id, unit{Service: service}), nil
}

// AddSubordinate is like [Topology.AddUnit], for a unit that lives inside a
// principal. It fails with [ErrNoContainerRelation] unless their services share a
// relation of [Container] scope, and with [ErrInvalidContainer] if the principal
// is a subordinate itself or of the same service.
func (t *Topology) AddSubordinate(service, id, principal string) (int, error) {
	if err := t.checkNewUnit(service, id); err != nil {
		return 0, err
	}
	switch p, err := existing(t, units, "unit", principal, ErrUnitNotFound); {
	case err != nil:
		return 0, err
	case !t.mayContain(p.Service, service, ""):
		return 0, refuse(ErrNoContainerRelation, "services %q and %q share no relation of container scope: add one first", service, p.Service)
	case p.Principal != "":
		return 0, refuse(ErrInvalidContainer, "unit %q is a subordinate itself: use its principal, %q", principal, p.Principal)
	case p.Service == service:
		return 0, refuse(ErrInvalidContainer, "unit %q is of the same service: a subordinate lives in another's", principal)
	}
	return t.addUnit(id, unit{Service: service, Principal: principal}), nil
}

func (t *Topology) checkNewUnit(service, id string) error {
	_, err := t.ServiceName(service)
	return cmp.Or(err, vacant(t, units, "unit", id, ErrUnitExists))
}

func (t *Topology) addUnit(id string, u unit) int {
	name, _ := services.get(t, "", u.Service)
	u.Sequence, _ = counters.get(t, "", name)
	counters.put(t, "", name, u.Sequence+1)
	units.put(t, "", id, u)
	unitsOfService.put(t, u.Service, id, none{})
	unitBySequence.put(t, u.Service, strconv.Itoa(u.Sequence), id)
	if p, ok := units.get(t, "", u.Principal); ok {
		subordinates.put(t, u.Principal, id, none{})
		subordinatesIn.put(t, pair(p.Service, u.Service), id, none{})
		t.move(id, "", p.Machine)
	}
	t.record("add_service_unit", "service_id", u.Service, "unit_id", id, "container_id", u.Principal)
	return u.Sequence
}

// move notes that a unit and its subordinates run on another machine, or on none.
func (t *Topology) move(id, from, to string) {
	u, _ := units.get(t, "", id)
	name, _ := services.get(t, "", u.Service)
	if from != "" {
		placementsByName.delete(t, name, pair(from, id))
	}
	if to != "" {
		placementsByName.put(t, name, pair(to, id), none{})
	}
	if u.Principal == "" {
		for subordinate := range subordinates.all(t, id) {
			t.move(subordinate, from, to)
		}
	}
}

// RemoveUnit removes a unit, assigned or not. It fails with [ErrHasSubordinates].
func (t *Topology) RemoveUnit(service, id string) error {
	if _, err := t.serviceUnit(service, id); err != nil {
		return err
	} else if inside := t.Subordinates(id); len(inside) > 0 {
		return refuse(ErrHasSubordinates, "unit %q contains %q: remove its subordinates first", id, inside[0])
	}
	t.dropUnit(id)
	t.record("remove_service_unit", "service_id", service, "unit_id", id)
	return nil
}

// dropUnit needs the unit's subordinates to be gone.
func (t *Topology) dropUnit(id string) {
	u, _ := t.Unit(id)
	t.move(id, u.Host, "")
	if p, ok := units.get(t, "", u.Principal); ok {
		subordinates.delete(t, u.Principal, id)
		subordinatesIn.delete(t, pair(p.Service, u.Service), id)
	}
	unitsOnMachine.delete(t, u.Machine, id)
	unitsOfService.delete(t, u.Service, id)
	unitBySequence.delete(t, u.Service, strconv.Itoa(u.Sequence))
	unitConfigs.delete(t, "", id)
	units.delete(t, "", id)
}

// AssignUnit puts a unit on a machine. It fails with [ErrUnitIsSubordinate], or
// with [ErrUnitAlreadyAssigned] even if the machine is the same.
func (t *Topology) AssignUnit(service, id, machine string) error {
	u, err := t.serviceUnit(service, id)
	if err == nil {
		err = t.checkMachine(machine)
	}
	switch {
	case err != nil:
		return err
	case u.Principal != "":
		return refuse(ErrUnitIsSubordinate, "unit %q runs where its principal does: assign %q", id, u.Principal)
	case u.Machine != "":
		return refuse(ErrUnitAlreadyAssigned, "unit %q is on the machine %q: unassign it first", id, u.Machine)
	}
	units.put(t, "", id, unit{Service: service, Sequence: u.Sequence, Machine: machine})
	unitsOnMachine.put(t, machine, id, none{})
	t.move(id, "", machine)
	t.record("assign_service_unit_to_machine", "service_id", service, "unit_id", id, "machine_id", machine)
	return nil
}

// UnassignUnit takes a unit off its machine. It fails with [ErrUnitNotAssigned].
func (t *Topology) UnassignUnit(service, id string) error {
	u, err := t.serviceUnit(service, id)
	if err != nil {
		return err
	} else if u.Machine == "" {
		return refuse(ErrUnitNotAssigned, "unit %q is assigned to no machine", id)
	}
	units.put(t, "", id, unit{Service: service, Sequence: u.Sequence})
	unitsOnMachine.delete(t, u.Machine, id)
	t.move(id, u.Machine, "")
	t.record("unassign_service_unit_from_machine", "service_id", service, "unit_id", id)
	return nil
}

// HasUnit reports whether any service has a unit with this id.
func (t *Topology) HasUnit(id string) bool { return units.has(t, "", id) }

// Unit returns a unit of any service.
func (t *Topology) Unit(id string) (Unit, error) {
	u, err := existing(t, units, "unit", id, ErrUnitNotFound)
	if err != nil {
		return Unit{}, err
	}
	host := u
	if u.Principal != "" {
		host, _ = units.get(t, "", u.Principal)
	}
	name, _ := services.get(t, "", u.Service)
	return Unit{
		ID: id, Service: u.Service, Name: name + "/" + strconv.Itoa(u.Sequence), Sequence: u.Sequence,
		Machine: u.Machine, Principal: u.Principal, Host: host.Machine,
	}, nil
}

// serviceUnit returns a unit, which is not found if another service has it.
func (t *Topology) serviceUnit(service, id string) (Unit, error) {
	if _, err := t.ServiceName(service); err != nil {
		return Unit{}, err
	}
	u, err := t.Unit(id)
	if err == nil && u.Service != service {
		return Unit{}, refuse(ErrUnitNotFound, "unit %q belongs to the service %q, not to %q", id, u.Service, service)
	}
	return u, err
}

// unitNumbered returns the id of a service's unit with a sequence, or "".
func (t *Topology) unitNumbered(service string, sequence int) (string, error) {
	_, err := t.ServiceName(service)
	id, _ := unitBySequence.get(t, service, strconv.Itoa(sequence))
	return id, err
}

// UnitNamed returns the id of the unit with a name such as "web/0", or "" if its
// service has no such unit.
func (t *Topology) UnitNamed(name string) (string, error) {
	serviceName, number, _ := strings.Cut(name, "/")
	sequence, err := strconv.Atoi(number)
	if err != nil || sequence < 0 || strconv.Itoa(sequence) != number || serviceName == "" {
		return "", refuse(ErrInvalidArgument, "%.200q is not the name of a unit, such as web/0", name)
	}
	service, ok := t.ServiceNamed(serviceName)
	if !ok {
		return "", refuse(ErrServiceNotFound, "there is no service named %.200q", serviceName)
	}
	return t.unitNumbered(service, sequence)
}

// Subordinates returns the units that a unit contains.
func (t *Topology) Subordinates(id string) []string { return subordinates.sorted(t, id) }
