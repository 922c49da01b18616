package topology

// AddMachine adds a machine. It fails with [ErrMachineExists].
func (t *Topology) AddMachine(id string) error {
	if err := vacant(t, machines, "machine", id, ErrMachineExists); err != nil {
		return err
	}
	machines.put(t, "", id, none{})
	t.record("add_machine", "machine_id", id)
	return nil
}

// RemoveMachine removes a machine. It fails with [ErrMachineInUse] while units
// are assigned to it.
func (t *Topology) RemoveMachine(id string) error {
	assigned, err := t.MachineUnits(id)
	if err != nil {
		return err
	} else if len(assigned) > 0 {
		return refuse(ErrMachineInUse, "machine %q has the unit %q: unassign or remove its units first", id, assigned[0])
	}
	t.dropMachine(id)
	t.record("remove_machine", "machine_id", id)
	return nil
}

func (t *Topology) dropMachine(id string) {
	machines.delete(t, "", id)
	machineConfigs.delete(t, "", id)
}

// HasMachine reports whether there is such a machine.
func (t *Topology) HasMachine(id string) bool { return machines.has(t, "", id) }

// Machines returns the ids of all machines.
func (t *Topology) Machines() []string { return machines.sorted(t, "") }

// MachineUnits returns the units that are assigned to a machine, which their
// subordinates are not.
func (t *Topology) MachineUnits(id string) ([]string, error) {
	if err := t.checkMachine(id); err != nil {
		return nil, err
	}
	return unitsOnMachine.sorted(t, id), nil
}

func (t *Topology) checkMachine(id string) error {
	if t.HasMachine(id) {
		return nil
	}
	_, err := existing(t, machines, "machine", id, ErrMachineNotFound)
	return err
}
