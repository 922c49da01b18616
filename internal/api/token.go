package api

// A TokenOrder asks for a token. Expires is a duration such as 90d, or empty for never.
type TokenOrder struct {
	Name    string `json:"name,omitempty"`
	Role    string `json:"role,omitempty"`
	Minion  string `json:"minion,omitempty"`
	Expires string `json:"expires,omitempty"`
	User    string `json:"user,omitempty"`
}

// A Token is a [auth.Token]. Only the answer that creates one has its Secret.
type Token struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Role    string `json:"role"`
	Minion  string `json:"minion,omitempty"`
	State   string `json:"state"`
	Created Time   `json:"created"`
	Expires Time   `json:"expires,omitempty"`
	Revoked Time   `json:"revoked,omitempty"`
	Secret  string `json:"token,omitempty"`
}
