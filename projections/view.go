package projections

import (
	"fmt"

	"jobledger/ledger"
)

// A View is a way to fold events into rows. The store keeps a position for each
// version of each view, so a new or changed view catches up while the others answer.
type View struct {
	Name string
	// Version must change whenever Fold would give other rows for the same log.
	Version int
	// Compatible is the oldest version whose rows Fold and the queries can still use, or 0
	// for none. Such rows stand in, and are kept up to date, until this version has caught up.
	Compatible int
	// Fold applies one event. It must depend on nothing but its arguments: no
	// clock, no I/O, no order of a map. For an erasure or an expiry it must leave the rows that it
	// would have made if the jobs' events had been stubs all along.
	Fold func(*Rows, ledger.Event)
	// Prepare, if set, is shown events before Fold, in any order and on all cores. It can have
	// their payloads work out what Fold will ask them. Different views fold side by side too.
	Prepare func(ledger.Event)
	// Past, if set, lets the view be read under [AsOf].
	Past func(*Moment) Lens
	// AllEvents gives Fold the events without a Kind too: the unreadable ones, the
	// stubs, and as stubs those that came after their job was removed.
	AllEvents bool
}

// tableName names the rows of this version.
func (v View) tableName() string { return fmt.Sprintf("%s/%d", v.Name, v.Version) }

// A table is the rows of one version of a view. Its View is always the current version.
type table struct {
	View
	name    string
	version int
	rows    *Rows
}

// standsIn reports whether the rows are of an older version.
func (t table) standsIn() bool { return t.name != t.tableName() }

func (t table) usable() bool {
	return !t.standsIn() || t.Compatible > 0 && t.Compatible <= t.version && t.version <= t.Version
}
