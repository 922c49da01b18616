package topology

import (
	"slices"
	"strings"

	"jobledger/internal/storage/rows/rowkey"
)

// AddService adds a service. Its name has no slash, and case counts. It fails
// with [ErrServiceExists] or [ErrServiceNameInUse].
func (t *Topology) AddService(id, name string) error {
	if err := vacant(t, services, "service", id, ErrServiceExists); err != nil {
		return err
	} else if err := checkServiceName(name); err != nil {
		return err
	} else if other, ok := t.ServiceNamed(name); ok {
		return refuse(ErrServiceNameInUse, "the name %q belongs to the service %q", name, other)
	}
	services.put(t, "", id, name)
	serviceByName.put(t, "", name, id)
	if !counters.has(t, "", name) {
		counters.put(t, "", name, 0)
	}
	t.record("add_service", "service_id", id, "service_name", name)
	return nil
}

func checkServiceName(name string) error {
	if strings.Contains(name, "/") {
		return refuse(ErrInvalidArgument, "the service name %q has a slash, which is kept for the names of units", name)
	}
	return checkText("service name", name)
}

// RemoveService removes a service with its units. It fails with
// [ErrServiceHasRelations] while the service is in a relation.
func (t *Topology) RemoveService(id string) error {
	joined, err := t.ServiceRelations(id)
	if err != nil {
		return err
	} else if len(joined) > 0 {
		return refuse(ErrServiceHasRelations, "service %q is in the relation %q: take it out of its relations first", id, joined[0].ID)
	}
	// With no relation, none of its units is or has a subordinate.
	for _, unit := range unitsOfService.sorted(t, id) {
		t.dropUnit(unit)
	}
	t.dropService(id)
	t.record("remove_service", "service_id", id)
	return nil
}

func (t *Topology) dropService(id string) {
	name, _ := services.get(t, "", id)
	services.delete(t, "", id)
	serviceByName.delete(t, "", name)
	serviceConfigs.delete(t, "", id)
}

// HasService reports whether there is a service with this id.
func (t *Topology) HasService(id string) bool { return services.has(t, "", id) }

// Services returns the ids of all services.
func (t *Topology) Services() []string { return services.sorted(t, "") }

// ServiceName returns the name of a service.
func (t *Topology) ServiceName(id string) (string, error) {
	return existing(t, services, "service", id, ErrServiceNotFound)
}

// ServiceNamed returns the id of the service that has a name.
func (t *Topology) ServiceNamed(name string) (id string, ok bool) {
	return serviceByName.get(t, "", name)
}

// ServiceUnits returns a service's units. Unlike other lists, it is by sequence.
func (t *Topology) ServiceUnits(id string) ([]Unit, error) {
	_, err := t.ServiceName(id)
	var all []Unit
	for unit := range unitsOfService.all(t, id) {
		u, _ := t.Unit(unit)
		all = append(all, u)
	}
	slices.SortFunc(all, func(a, b Unit) int { return a.Sequence - b.Sequence })
	return all, err
}

// ServiceHosts returns the machines on which a service's units run. A
// subordinate runs on its principal's.
func (t *Topology) ServiceHosts(id string) ([]string, error) {
	name, err := t.ServiceName(id)
	if err != nil {
		return nil, err
	}
	hosts := []string{}
	for placement := range placementsByName.all(t, name) {
		machine, _ := rowkey.Cut(placement)
		hosts = append(hosts, machine)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}
