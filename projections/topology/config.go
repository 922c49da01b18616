package topology

import (
	"cmp"
	"slices"

	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
)

// A configuration is what a fleet file says of a thing beyond its shape. It goes
// when the thing does, is replaced whole, and is no part of the dump.

// A ServiceConfig is what all units of a service have in common.
type ServiceConfig struct {
	Module string `json:"module,omitempty"`
	// Options is a map, and Commands a map of lists of steps. Either may be absent.
	Options  ledger.Value `json:"options,omitempty"`
	Commands ledger.Value `json:"commands,omitempty"`
}

// A RelationConfig says which of the server's units a client's unit depends on.
// By default that is all of them.
type RelationConfig struct {
	// Single is the machine of the one unit, if there is to be only one.
	Single string `json:"single,omitempty"`
	// Local keeps only the unit on the client's own machine.
	Local bool `json:"local,omitempty"`
	// Disabled is true of a relation that is no dependency any more.
	Disabled bool `json:"disabled,omitempty"`
}

// maxDepth leaves room for what an event, a row or a pillar puts around a value.
const maxDepth = 200

func checkMap(what string, v ledger.Value) error {
	if len(v) > 0 && (msgpack.Check(v, maxDepth) != nil || msgpack.KindOf(v) != msgpack.Map) {
		return refuse(ErrInvalidArgument, "%s must be a map of at most %d levels", what, maxDepth)
	}
	return nil
}

// ConfigureMachine sets the map that describes a machine to those who depend on
// its units: its fqdn, its tags and the like.
func (t *Topology) ConfigureMachine(id string, node ledger.Value) error {
	if err := cmp.Or(t.checkMachine(id), checkMap("node", node)); err != nil {
		return err
	}
	setValue(t, machineConfigs, id, node)
	t.record("configure_machine", "machine_id", id, "node", node)
	return nil
}

func setValue(t *Topology, in table[ledger.Value], id string, v ledger.Value) {
	if msgpack.Len(v) == 0 {
		in.delete(t, "", id)
	} else {
		in.put(t, "", id, slices.Clone(v))
	}
}

// MachineConfig returns what [Topology.ConfigureMachine] has set.
func (t *Topology) MachineConfig(id string) ledger.Value {
	node, _ := machineConfigs.get(t, "", id)
	return slices.Clone(node)
}

// ConfigureService sets a service's configuration.
func (t *Topology) ConfigureService(id string, c ServiceConfig) error {
	_, err := t.ServiceName(id)
	if err := cmp.Or(err, checkMap("options", c.Options), checkMap("commands", c.Commands)); err != nil {
		return err
	}
	serviceConfigs.put(t, "", id, c.clone())
	t.record("configure_service", "service_id", id, "module", c.Module, "options", c.Options, "commands", c.Commands)
	return nil
}

func (c ServiceConfig) clone() ServiceConfig {
	return ServiceConfig{c.Module, slices.Clone(c.Options), slices.Clone(c.Commands)}
}

// ServiceConfig returns what [Topology.ConfigureService] has set.
func (t *Topology) ServiceConfig(id string) ServiceConfig {
	c, _ := serviceConfigs.get(t, "", id)
	return c.clone()
}

// ConfigureUnit sets the options that a unit has beside or in place of its
// service's. They are not merged any deeper.
func (t *Topology) ConfigureUnit(service, id string, options ledger.Value) error {
	_, err := t.serviceUnit(service, id)
	if err := cmp.Or(err, checkMap("options", options)); err != nil {
		return err
	}
	setValue(t, unitConfigs, id, options)
	t.record("configure_service_unit", "service_id", service, "unit_id", id, "options", options)
	return nil
}

// UnitConfig returns what [Topology.ConfigureUnit] has set.
func (t *Topology) UnitConfig(id string) ledger.Value {
	options, _ := unitConfigs.get(t, "", id)
	return slices.Clone(options)
}

// ConfigureRelation sets a relation's configuration.
func (t *Topology) ConfigureRelation(id string, c RelationConfig) error {
	if _, err := t.Relation(id); err != nil {
		return err
	}
	relationConfigs.put(t, "", id, c)
	t.record("configure_relation", "relation_id", id, "single", c.Single, "local", c.Local, "disabled", c.Disabled)
	return nil
}

// RelationConfig returns what [Topology.ConfigureRelation] has set.
func (t *Topology) RelationConfig(id string) RelationConfig {
	c, _ := relationConfigs.get(t, "", id)
	return c
}
