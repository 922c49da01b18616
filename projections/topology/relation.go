package topology

import (
	"cmp"
	"maps"
	"slices"

	"jobledger/internal/encoding/msgpack"
)

// A Scope says how far a relation reaches.
type Scope string

// The scopes.
const (
	Global    Scope = "global"
	Container Scope = "container" // its services' units may contain each other
)

func (s Scope) check() error {
	if s != Global && s != Container {
		return refuse(ErrInvalidArgument, "the scope %.40q is neither global nor container", s)
	}
	return nil
}

// Roles are free text. These say who depends on whom.
const (
	Client = "client" // depends on the Server
	Server = "server"
	Peer   = "peer" // depends on its own other units
)

// A Relation joins services.
type Relation struct {
	ID, Interface string
	Scope         Scope
	// Members are by the id of their service.
	Members map[string]Member
}

// A Member is one service's part in a relation.
type Member struct {
	// Name is the service's own label for the relation.
	Name string `json:"name"`
	Role string `json:"role"`
}

type relation struct {
	Interface string                         `json:"interface"`
	Scope     Scope                          `json:"scope"`
	Members   msgpack.Sorted[string, Member] `json:"services"`
}

// AddRelation adds a relation without members. It fails with [ErrRelationExists].
func (t *Topology) AddRelation(id, iface string, scope Scope) error {
	if err := cmp.Or(vacant(t, relations, "relation", id, ErrRelationExists), checkText("relation type", iface), scope.check()); err != nil {
		return err
	}
	relations.put(t, "", id, relation{iface, scope, map[string]Member{}})
	t.record("add_relation", "relation_id", id, "relation_type", iface, "relation_scope", string(scope))
	return nil
}

// RemoveRelation removes a relation, with or without members. It fails with
// [ErrHasSubordinates] if it is the last that justifies a subordinate.
func (t *Topology) RemoveRelation(id string) error {
	r, err := t.Relation(id)
	if err != nil {
		return err
	}
	for _, service := range slices.Sorted(maps.Keys(r.Members)) {
		if err := t.checkLeaving(r, service); err != nil {
			return err
		}
	}
	t.dropRelation(r)
	t.record("remove_relation", "relation_id", id)
	return nil
}

func (t *Topology) dropRelation(r Relation) {
	for service := range r.Members {
		relationsOf.delete(t, service, r.ID)
	}
	relations.delete(t, "", r.ID)
	relationConfigs.delete(t, "", r.ID)
}

// JoinRelation makes a service a member. It fails with [ErrAlreadyInRelation],
// or with [ErrRoleTaken], since each role has one service.
func (t *Topology) JoinRelation(id, service string, as Member) error {
	r, err := t.relationFor(id, service)
	if err != nil {
		return err
	} else if _, ok := r.Members[service]; ok {
		return refuse(ErrAlreadyInRelation, "service %q is in the relation %q already", service, id)
	} else if err := cmp.Or(checkText("name", as.Name), checkText("role", as.Role)); err != nil {
		return err
	} else if other := r.Holder(as.Role); other != "" {
		return refuse(ErrRoleTaken, "service %q has the role %q in the relation %q: use another relation", other, as.Role, id)
	}
	r.Members[service] = as
	relations.put(t, "", id, relation{r.Interface, r.Scope, r.Members})
	relationsOf.put(t, service, id, none{})
	t.record("assign_service_to_relation", "relation_id", id, "service_id", service, "name", as.Name, "role", as.Role)
	return nil
}

// LeaveRelation takes a service out of a relation, which remains. It fails with
// [ErrNotInRelation], or as [Topology.RemoveRelation] does.
func (t *Topology) LeaveRelation(id, service string) error {
	r, err := t.membership(id, service)
	if err == nil {
		err = t.checkLeaving(r, service)
	}
	if err != nil {
		return err
	}
	delete(r.Members, service)
	relations.put(t, "", id, relation{r.Interface, r.Scope, r.Members})
	relationsOf.delete(t, service, id)
	t.record("unassign_service_from_relation", "relation_id", id, "service_id", service)
	return nil
}

// checkLeaving refuses to strand a subordinate.
func (t *Topology) checkLeaving(r Relation, service string) error {
	if r.Scope != Container {
		return nil
	}
	for _, other := range slices.Sorted(maps.Keys(r.Members)) {
		nested := subordinatesIn.any(t, pair(service, other)) || subordinatesIn.any(t, pair(other, service))
		if nested && !t.mayContain(service, other, r.ID) {
			return refuse(ErrHasSubordinates, "only the relation %q lets units of %q and %q contain each other: remove those subordinates first",
				r.ID, service, other)
		}
	}
	return nil
}

// mayContain reports whether two services share a container relation, except one.
func (t *Topology) mayContain(a, b, except string) bool {
	for id := range relationsOf.all(t, a) {
		r, _ := relations.get(t, "", id)
		if _, shared := r.Members[b]; shared && r.Scope == Container && id != except {
			return true
		}
	}
	return false
}

func (t *Topology) relationFor(id, service string) (Relation, error) {
	if _, err := t.ServiceName(service); err != nil {
		return Relation{}, err
	}
	return t.Relation(id)
}

func (t *Topology) membership(id, service string) (Relation, error) {
	r, err := t.relationFor(id, service)
	if _, ok := r.Members[service]; err == nil && !ok {
		err = refuse(ErrNotInRelation, "service %q is not in the relation %q", service, id)
	}
	return r, err
}

// HasRelation reports whether there is such a relation.
func (t *Topology) HasRelation(id string) bool { return relations.has(t, "", id) }

// Relations returns the ids of all relations.
func (t *Topology) Relations() []string { return relations.sorted(t, "") }

// Relation returns a relation.
func (t *Topology) Relation(id string) (Relation, error) {
	r, err := existing(t, relations, "relation", id, ErrRelationNotFound)
	members := make(map[string]Member, len(r.Members))
	maps.Copy(members, r.Members)
	return Relation{id, r.Interface, r.Scope, members}, err
}

// Holder returns the service that has a role, or "".
func (r Relation) Holder(role string) string {
	for service, m := range r.Members {
		if m.Role == role {
			return service
		}
	}
	return ""
}

// ServiceRelations returns the relations that a service is in.
func (t *Topology) ServiceRelations(service string) ([]Relation, error) {
	_, err := t.ServiceName(service)
	var joined []Relation
	for _, id := range relationsOf.sorted(t, service) {
		r, _ := t.Relation(id)
		joined = append(joined, r)
	}
	return joined, err
}

// An endpoint is one service's end of a relation, by names.
type endpoint struct {
	ServiceName, RelationName, Interface string
	Scope                                Scope
}

// relationBetween returns the least id of a relation that has all the endpoints,
// or "". One of container scope also matches a global endpoint.
func (t *Topology) relationBetween(endpoints ...endpoint) (string, error) {
	if len(endpoints) == 0 {
		return "", refuse(ErrInvalidArgument, "the list of endpoints is empty")
	}
	for _, e := range endpoints {
		if err := e.Scope.check(); err != nil {
			return "", err
		}
	}
	first, _ := t.ServiceNamed(endpoints[0].ServiceName)
	for _, id := range relationsOf.sorted(t, first) {
		r, _ := relations.get(t, "", id)
		lacks := func(e endpoint) bool {
			service, _ := t.ServiceNamed(e.ServiceName)
			m, ok := r.Members[service]
			return !ok || m.Name != e.RelationName || r.Interface != e.Interface || r.Scope != e.Scope && r.Scope != Container
		}
		if !slices.ContainsFunc(endpoints, lacks) {
			return id, nil
		}
	}
	return "", nil
}
