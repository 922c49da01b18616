package api

import (
	"time"

	"jobledger/internal/token"
)

// A TokenOrder asks for a token. Expires is a duration such as 90d, or empty for never.
type TokenOrder struct {
	Name    string     `json:"name,omitempty"`
	Role    token.Role `json:"role,omitempty"`
	Minion  string     `json:"minion,omitempty"`
	Expires string     `json:"expires,omitempty"`
	User    string     `json:"user,omitempty"`
}

// A Token is a [token.Token]. Only the answer that creates one has its Secret.
type Token struct {
	ID      string     `json:"id"`
	Name    string     `json:"name"`
	Role    token.Role `json:"role"`
	Minion  string     `json:"minion,omitempty"`
	State   string     `json:"state"`
	Created Time       `json:"created"`
	Expires Time       `json:"expires,omitempty"`
	Revoked Time       `json:"revoked,omitempty"`
	Secret  string     `json:"token,omitempty"`
}

// TokenOf returns the document of t, as it stands now.
func TokenOf(t token.Token) Token {
	return Token{
		ID: t.ID, Name: t.Name, Role: t.Role, Minion: t.Minion, State: t.State(time.Now()),
		Created: TimeOf(t.Created), Expires: TimeOf(t.Expires), Revoked: TimeOf(t.Revoked),
	}
}
