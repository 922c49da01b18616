package topology

import "fmt"

// A Kind is a reason to refuse an operation, and its name on the wire. Test for
// one with [errors.Is].
type Kind string

// The kinds of refusal.
const (
	ErrInvalidArgument     Kind = "invalid_argument"
	ErrMachineNotFound     Kind = "machine_not_found"
	ErrMachineExists       Kind = "machine_exists"
	ErrMachineInUse        Kind = "machine_in_use"
	ErrServiceNotFound     Kind = "service_not_found"
	ErrServiceExists       Kind = "service_exists"
	ErrServiceNameInUse    Kind = "service_name_in_use"
	ErrServiceHasRelations Kind = "service_has_relations"
	ErrUnitNotFound        Kind = "unit_not_found"
	ErrUnitExists          Kind = "unit_exists"
	ErrUnitAlreadyAssigned Kind = "unit_already_assigned"
	ErrUnitNotAssigned     Kind = "unit_not_assigned"
	ErrUnitIsSubordinate   Kind = "unit_is_subordinate"
	ErrNoContainerRelation Kind = "no_container_relation"
	ErrInvalidContainer    Kind = "invalid_container"
	ErrHasSubordinates     Kind = "has_subordinates"
	ErrRelationNotFound    Kind = "relation_not_found"
	ErrRelationExists      Kind = "relation_exists"
	ErrAlreadyInRelation   Kind = "already_in_relation"
	ErrNotInRelation       Kind = "not_in_relation"
	ErrRoleTaken           Kind = "role_taken"
	ErrIncompatibleVersion Kind = "incompatible_version"
	ErrInvalidDump         Kind = "invalid_dump"
)

func (k Kind) Error() string { return string(k) }

// An Error is a refused operation.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return string(e.Kind) + ": " + e.Message }

// Unwrap returns the kind.
func (e *Error) Unwrap() error { return e.Kind }

func refuse(kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// RefusedAs returns the kind as the HTTP API names it.
func (e *Error) RefusedAs() string { return string(e.Kind) }
