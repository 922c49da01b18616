package result

// A Verdict is how one minion stands in one job.
type Verdict string

// The verdicts.
const (
	Pending Verdict = "pending"
	OK      Verdict = "ok"
	Changed Verdict = "changed" // a state run changed something
	Drifted Verdict = "drifted" // a test run would change something
	Failed  Verdict = "failed"
	Missing Verdict = "missing" // no longer waited for
)

// A Status is how a job stands.
type Status string

// The statuses. New expected minions make any job running again.
const (
	StatusRunning    Status = "running"    // a minion is pending
	StatusFailed     Status = "failed"     // none is pending, and one failed
	StatusIncomplete Status = "incomplete" // none failed, and one is missing
	StatusOK         Status = "ok"
)
