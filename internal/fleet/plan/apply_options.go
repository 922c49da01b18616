package plan

import (
	"bytes"
	"maps"
	"slices"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
	"jobledger/internal/encoding/msgpack"
	"jobledger/ledger"
	"jobledger/projections/topology"
)

// options are msgpack values by key.
type options map[string][]byte

// optionsOf lays msgpack maps over each other.
func optionsOf(layers ...ledger.Value) options {
	all := options{}
	for _, layer := range layers {
		for key, value := range msgpack.Pairs(layer) {
			all[msgpack.Text(key)] = value
		}
	}
	return all
}

// beyond returns the options whose keys common lacks, or nil.
func (o options) beyond(common options) ledger.Value {
	var entries [][]byte
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if common[key] == nil {
			entries = append(entries, msgpack.FromText(key), o[key])
		}
	}
	if entries == nil {
		return nil
	}
	return msgpack.MapOf(entries...)
}

func (a *applier) configureServices() {
	for _, s := range a.Services {
		a.configureService(s)
	}
}

// configureService stores what all units share once, so that a list of peers
// costs its length and not its square. A leftover unit keeps the options it had.
func (a *applier) configureService(s *Service) {
	id := a.ids[s]
	old := a.t.ServiceConfig(id)
	wanted, read := map[string]options{}, map[*input.Node]options{}
	for _, i := range s.Instances {
		if read[i.Options] == nil {
			read[i.Options] = options{}
			for _, f := range i.Options.Fields() {
				read[i.Options][f.Key] = f.Value.Pack()
			}
		}
		wanted[a.units[i]] = read[i.Options]
	}
	all, _ := a.t.ServiceUnits(id)
	units := api.List(all, func(u topology.Unit) string { return u.ID })
	var common options
	for _, unit := range units {
		if wanted[unit] == nil {
			wanted[unit] = optionsOf(old.Options, a.t.UnitConfig(unit))
		}
		if common == nil {
			common = maps.Clone(wanted[unit])
		}
		maps.DeleteFunc(common, func(key string, value []byte) bool { return !bytes.Equal(value, wanted[unit][key]) })
	}

	config := topology.ServiceConfig{Module: s.Module, Options: common.beyond(nil)}
	if len(s.Commands.Fields()) > 0 {
		config.Commands = s.Commands.Pack()
	}
	settings := map[string]bool{"module": old.Module != config.Module, "commands": !bytes.Equal(old.Commands, config.Commands)}
	rebased := !bytes.Equal(old.Options, config.Options)
	if rebased || settings["module"] || settings["commands"] {
		a.check(s.definition.Line, a.t.ConfigureService(id, config))
	}
	changed := map[string]bool{}
	for _, unit := range units {
		was, is := a.t.UnitConfig(unit), wanted[unit].beyond(common)
		differs := !bytes.Equal(was, is)
		if differs {
			a.check(s.definition.Line, a.t.ConfigureUnit(id, unit, is))
		}
		if (differs || rebased) && !a.fresh[unit] {
			before := optionsOf(old.Options, was)
			for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(wanted[unit])) {
				changed[key] = changed[key] || !bytes.Equal(before[key], wanted[unit][key])
			}
		}
	}
	for what, names := range map[string]map[string]bool{"options": changed, "settings": settings} {
		for name, differs := range names {
			if differs && !a.added("services", s.ID) {
				a.note("change", what, s.ID, name)
			}
		}
	}
}
