package api

import "strings"

// A TokenOrder asks for a token. Expires is a duration such as 90d, or empty for never.
type TokenOrder struct {
	Name   string `json:"name,omitempty"`
	Role   string `json:"role,omitempty"`
	Minion string `json:"minion,omitempty"`
	Scope
	Expires string `json:"expires,omitempty"`
	User    string `json:"user,omitempty"`
}

// A Token is a [auth.Token]. Only the answer that creates one has its Secret.
type Token struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Role   string `json:"role"`
	Minion string `json:"minion,omitempty"`
	Scope
	State   string `json:"state"`
	Created Time   `json:"created"`
	Expires Time   `json:"expires,omitempty"`
	Revoked Time   `json:"revoked,omitempty"`
	Secret  string `json:"token,omitempty"`
}

// A Scope narrows what a token reads. The zero value does not. Tokens are stored with these fields.
type Scope struct {
	// Minions are globs. Unless it is empty, the others do not exist for the token.
	Minions []string `json:"minions,omitempty"`
	// NoResults leaves verdicts and the names of states.
	NoResults bool `json:"no_results,omitempty"`
}

// Narrows reports whether it hides anything.
func (s Scope) Narrows() bool { return s.Minions != nil || s.NoResults }

// Describe says what a scope leaves, or nothing.
func (s Scope) Describe() string {
	var parts []string
	if s.Minions != nil {
		parts = append(parts, "only "+strings.Join(s.Minions, ","))
	}
	if s.NoResults {
		parts = append(parts, "no results")
	}
	return strings.Join(parts, ", ")
}
