package subjects

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// MaxID is the longest JID or minion id, in bytes. Two ids of this length fit
// in one subject under NATS's default line limit of 4,096 bytes.
const MaxID = 1024

const (
	// An id that would escape to more than maxReadable bytes is written in
	// base64 after densePrefix, which no readable token starts with.
	maxReadable = 1400
	densePrefix = "%%"
	emptyToken  = "%"
	hexDigits   = "0123456789ABCDEF"
)

// Escape returns the one subject token that stands for id. Dots, wildcards,
// spaces, percent signs, control characters and bytes that are not UTF-8
// become %XX; the rest stays as it is.
func Escape(id string) string {
	if id == "" {
		return emptyToken
	}
	n := 0
	for n < len(id) && id[n] < utf8.RuneSelf && plain(rune(id[n])) {
		n++
	}
	if n == len(id) && n <= maxReadable {
		return id
	}
	var token strings.Builder
	token.Grow(len(id) + 8)
	token.WriteString(id[:n])
	for rest := id[n:]; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if plain(r) {
			token.WriteString(rest[:size])
		} else {
			for _, c := range []byte(rest[:size]) {
				token.Write([]byte{'%', hexDigits[c>>4], hexDigits[c&15]})
			}
		}
		rest = rest[size:]
	}
	if token.Len() > maxReadable {
		return densePrefix + base64.RawURLEncoding.EncodeToString([]byte(id))
	}
	return token.String()
}

// plain lists its ranges itself: Unicode's tables grow with each Go release,
// and an id must keep its subject for ever.
func plain(r rune) bool {
	switch r {
	case '.', '*', '>', '%', 0xad, 0x61c, 0x1680, 0x180e, 0x3000, 0xfeff:
		return false
	}
	invisible := r <= ' ' || r >= 0x7f && r <= 0xa0 || r >= 0x2000 && r <= 0x206f || r >= 0xfff0 && r <= 0xffff
	return !invisible
}

// Unescape returns the id that token stands for. It accepts only what [Escape]
// writes: were a second spelling allowed, a publisher could pass one id's
// permissions and be recorded under another's name.
func Unescape(token string) (string, error) {
	var id string
	if dense, ok := strings.CutPrefix(token, densePrefix); ok {
		raw, _ := base64.RawURLEncoding.DecodeString(dense)
		id = string(raw)
	} else if token != emptyToken {
		var err error
		if id, err = url.PathUnescape(token); err != nil {
			id = token
		}
	}
	if want := Escape(id); token != want {
		return "", fmt.Errorf("token %.80q is not an escaped id: write %.80q", token, want)
	}
	return id, nil
}
