package api

// A Receiver says how the notifications of one receiver stand. It never has the URL.
type Receiver struct {
	Name   string   `json:"name"`
	Format string   `json:"format"`
	Events []string `json:"events"`
	Deliveries
	// Warning says why it may be told less than it should.
	Warning string `json:"warning,omitempty"`
}

// Deliveries counts the messages of a receiver, whichever server sent them.
type Deliveries struct {
	// Backlog counts those that wait, the first of them since Oldest.
	Backlog int    `json:"backlog"`
	Oldest  Time   `json:"oldest,omitempty"`
	Sent    uint64 `json:"sent"`
	Dropped uint64 `json:"dropped"`
	// Failures counts attempts.
	Failures    uint64 `json:"failures"`
	LastSuccess Time   `json:"last_success,omitempty"`
	LastFailure Time   `json:"last_failure,omitempty"`
	LastError   string `json:"last_error,omitempty"`
	// Failing is true from a failed attempt until the next success.
	Failing     bool `json:"failing"`
	NextAttempt Time `json:"next_attempt,omitempty"`
}

// A TestDelivery is what a receiver has answered to a sample.
type TestDelivery struct {
	Name      string `json:"name"`
	Delivered bool   `json:"delivered"`
	// Status is that of HTTP, or 0 if there was no answer. Answer is the start of its body.
	Status int     `json:"status"`
	Answer string  `json:"answer"`
	Millis float64 `json:"duration_ms"`
	Error  string  `json:"error,omitempty"`
}
