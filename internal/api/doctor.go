package api

// A SetupReport is what `ledger doctor` has found on a host.
type SetupReport struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// A Check is one thing that was looked at. If it is not OK, Fix says what to do.
type Check struct {
	Name    string `json:"name"`
	OK      bool   `json:"ok"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Server is the URL of the ledger server that it is about, if any.
	Server string `json:"server,omitempty"`
}
