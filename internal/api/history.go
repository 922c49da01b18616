package api

import (
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// Status is how a ledger stands.
type Status struct {
	Head         uint64 `json:"head"`
	LiveEvents   uint64 `json:"live_events"`
	LiveBytes    uint64 `json:"live_bytes"`
	Archived     uint64 `json:"archived"`
	Segments     int    `json:"segments"`
	SegmentBytes uint64 `json:"segment_bytes"`
	Views        Views  `json:"views"`
	PublicKey    string `json:"public_key"`
	// Oldest is the time of the oldest job, as of the last minute.
	Oldest Time `json:"oldest_job,omitempty"`
	// Lost counts the holes in the log, and Damage describes all that is known to be wrong.
	Lost   uint64   `json:"lost"`
	Damage []string `json:"damage"`
	// Replicas is how many copies the log should have, and Current how many keep up.
	Replicas int    `json:"replicas"`
	Current  int    `json:"replicas_current"`
	Leader   string `json:"leader,omitempty"`
	// NATS lists the servers that hold those copies, if there are several.
	NATS []NATSServer `json:"nats_servers,omitempty"`
	// Checked is a time since which the background check has read everything.
	Checked Time `json:"checked,omitempty"`
	// Full says why this server refuses writes, if it has no room or its disk takes none.
	Full string `json:"full,omitempty"`
	// Differences describes the settings in which other running servers differ from this one.
	Differences []string `json:"differences,omitempty"`
	// PredatesRules is the last event that was masked by older rules than today's, until a redaction has
	// applied those. Redacting is the latest event of a redaction that has not ended.
	PredatesRules uint64 `json:"predates_rules,omitempty"`
	Redacting     uint64 `json:"redacting,omitempty"`
	// BackedUp is when a backup was last completed.
	BackedUp Time `json:"backed_up,omitempty"`
	// Server and Receivers are absent for a token with a scope.
	Server    *Server    `json:"server,omitempty"`
	Receivers []Receiver `json:"receivers,omitempty"`
	// Totals is absent while the views are far behind.
	Totals   *Totals   `json:"census,omitempty"`
	Activity *Activity `json:"activity,omitempty"`
}

// A Server is the process that answers, and its host.
type Server struct {
	Version string `json:"version"`
	Time    Time   `json:"time"`
	// NATSAhead is by how many seconds, at least, the clock of the log's leader is ahead of this one.
	NATSAhead float64 `json:"nats_ahead_seconds"`
	// DiskFree and DiskSize are of the data directory's disk.
	DiskFree       uint64 `json:"disk_free_bytes"`
	DiskSize       uint64 `json:"disk_size_bytes"`
	RetentionRules int    `json:"retention_rules"`
	// CertificateExpires is of the TLS certificate that it presents.
	CertificateExpires Time        `json:"certificate_expires,omitempty"`
	Unapplied          []Unapplied `json:"unapplied,omitempty"`
}

// Unapplied is something that a server's files say, and that it does not run with.
type Unapplied struct {
	What string `json:"what"`
	Fix  string `json:"fix"`
}

// Ahead returns by how much, at least, another clock is ahead, given its reading between two of this one's.
func Ahead(before, reading, after time.Time) time.Duration {
	return max(reading.Sub(after), 0) + min(reading.Sub(before), 0)
}

// A NATSServer holds one copy of all that a ledger stores.
type NATSServer struct {
	Name string `json:"name"`
	// Current is true while it keeps up. Else Lag says how it does not.
	Current bool   `json:"current"`
	Lag     string `json:"lag,omitempty"`
	// Damage says what it lacks and the others have, and Steps how to heal that if the ledger cannot.
	Damage string `json:"damage,omitempty"`
	Steps  string `json:"steps,omitempty"`
	// Healed is when the ledger last healed it, within a week, and Loss says of what.
	Healed Time   `json:"healed,omitempty"`
	Loss   string `json:"loss,omitempty"`
}

// Lag returns how many events the views have yet to fold.
func (s Status) Lag() uint64 { return s.Head - min(s.Views.Position, s.Head) }

// Totals counts the jobs, and the minions that are not retired. A minion is silent after SilentAfter seconds.
type Totals struct {
	Jobs        msgpack.Sorted[result.Status, int]  `json:"jobs"`
	Verdicts    msgpack.Sorted[result.Verdict, int] `json:"verdicts"`
	Minions     int                                 `json:"minions"`
	Failing     int                                 `json:"minions_failing"`
	Drifted     int                                 `json:"minions_drifted"`
	Missing     int                                 `json:"minions_missing"`
	Silent      int                                 `json:"minions_silent"`
	SilentAfter float64                             `json:"silent_after_seconds"`
}

// Activity is what one server has done since it started.
type Activity struct {
	Since      Time    `json:"since"`
	Appends    uint64  `json:"appends"`
	Duplicates uint64  `json:"duplicates"`
	Conflicts  uint64  `json:"conflicts"`
	Refused    uint64  `json:"refused"`
	PerSecond  float64 `json:"appends_per_second"`
	MeanMillis float64 `json:"append_mean_ms"`
	JIDSwaps   uint64  `json:"jid_swaps"`
	JIDRetries uint64  `json:"jid_retries"`
}

// A Position is a place in the log, and the time that it stands for.
type Position struct {
	Seq  uint64 `json:"seq"`
	Time Time   `json:"time,omitempty"`
}

// A Checkpoint is a signed head of the log's tree.
type Checkpoint struct {
	Origin    string `json:"origin"`
	Size      uint64 `json:"size"`
	Root      string `json:"root"`
	PublicKey string `json:"public_key"`
	Text      string `json:"checkpoint"`
}

// An Audit asks for the whole ledger to be verified.
type Audit struct {
	// Checkpoints are those that the log must extend. Their signatures are the caller's to check.
	Checkpoints []string `json:"checkpoints"`
}

// A Report is what an audit found.
type Report struct {
	OK     bool   `json:"ok"`
	Events uint64 `json:"events"`
	Root   string `json:"root"`
	// Removed counts the stubs, Redacted the replaced bodies, and SetAside the events that cannot be understood.
	Removed       uint64    `json:"removed"`
	Redacted      uint64    `json:"redacted,omitempty"`
	SetAside      uint64    `json:"set_aside"`
	Extends       []uint64  `json:"extends"`
	ViewsCompared bool      `json:"views_compared"`
	Damage        []Finding `json:"damage"`
}

// A Finding is one piece of damage. First and Last are the events that it
// concerns, where that can be known.
type Finding struct {
	Kind    string `json:"kind"`
	First   uint64 `json:"first,omitempty"`
	Last    uint64 `json:"last,omitempty"`
	Message string `json:"message"`
}

// An Erasure asks for a job to be erased.
type Erasure struct {
	Reason string `json:"reason"`
	User   string `json:"user,omitempty"`
}

// Erased says what an erasure did.
type Erased struct {
	// Seq is that of the erasure's event. Already is true if that is an earlier one.
	Seq     uint64 `json:"seq"`
	Already bool   `json:"already,omitempty"`
	// Lookups quoted the job, and went with it.
	Lookups []string `json:"lookups"`
	// Related jobs name it or were started by it. They may hold copies, and stay.
	Related []string `json:"related"`
}

// A Redaction asks for one Value to be taken out of all events, or without one for what today's rules find.
type Redaction struct {
	Reason string `json:"reason,omitempty"`
	User   string `json:"user,omitempty"`
	Value  string `json:"value,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// Redacted says what a redaction did, or would do. Seq is that of its event, which a dry run lacks.
type Redacted struct {
	Seq    uint64 `json:"seq,omitempty"`
	Events int    `json:"events"`
	// Jobs lists those of the events, and under an empty JID the ledger's own. It is Cut after [MaxPage] jobs.
	Jobs []RedactedJob `json:"jobs"`
	Cut  bool          `json:"cut,omitempty"`
}

// A RedactedJob counts the events of one job that had secrets, and lists the first of their distinct Paths.
type RedactedJob struct {
	JID    string   `json:"jid"`
	Events int      `json:"events"`
	Paths  []string `json:"paths"`
}

// BackupManifest names the file of a backup that lists the others.
const BackupManifest = "backup.json"

// A File is one file of a backup.
type File struct {
	Content []byte `json:"content"`
}

// Restored says what a restore installed.
type Restored struct {
	Events uint64 `json:"events"`
	Root   string `json:"root"`
	Lost   uint64 `json:"lost"`
	// Access is absent if the backup is of a version that saved none.
	Access *RestoredAccess `json:"access,omitempty"`
}

// RestoredAccess counts the tokens, those that have ended too, and the redaction rules of a backup.
type RestoredAccess struct {
	Tokens int `json:"tokens"`
	Rules  int `json:"redaction_rules"`
}

// Repaired says what a repair has put back, and what is still damaged.
type Repaired struct {
	Events uint64 `json:"events"`
	Bodies uint64 `json:"bodies"`
	Tokens int    `json:"tokens"`
	// Rebuilt is true if the views had to be folded again.
	Rebuilt bool     `json:"rebuilt"`
	Damage  []string `json:"damage"`
}
