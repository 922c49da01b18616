package web

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"jobledger/internal/auth"
)

// An invitation signs one browser in, as a token.
type invitation struct {
	code, token string
	expires     time.Time
}

// invitationLife is short, since a link that nobody has used may stay in a log.
const invitationLife = time.Hour

// Invite returns the path of a link that signs in once, as the token with an id.
// Only this process knows it. Without an id, the link asks for a token.
func (s *Site) Invite(tokenID string) string {
	if tokenID == "" {
		return prefix
	}
	i := &invitation{rand.Text(), tokenID, time.Now().Add(invitationLife)}
	s.invitation.Store(i)
	return prefix + "enter?code=" + i.code
}

func (s *Site) acceptInvitation(v *visit) error {
	i := s.invitation.Load()
	valid := i != nil && time.Now().Before(i.expires) && subtle.ConstantTimeCompare([]byte(i.code), []byte(v.r.FormValue("code"))) == 1
	if valid && v.r.Method == http.MethodGet && s.invitation.CompareAndSwap(i, nil) {
		err := s.begin(v, i.token, "./")
		if err != nil {
			s.invitation.CompareAndSwap(nil, i) // it has not worked yet
		}
		return err
	}
	if _, err := s.parts.Tokens.Resume(v.r.Context(), v.session()); err == nil {
		redirect(v.w, "./")
		return nil
	}
	return v.askToSignIn("That link has been used, or has expired. Sign in with a token.", "")
}

func (s *Site) signIn(v *visit) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, 64<<10)
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Now().Add(strideTime)) // a recorder has none
	if err := v.r.ParseForm(); err != nil {
		return invalid("the form is malformed or was cut short (%v): send it again", err)
	}
	next := ownLink(v.r.PostFormValue("next"))
	t, err := s.parts.Tokens.Check(v.r.Context(), strings.TrimSpace(v.r.PostFormValue("token")))
	switch {
	case errors.Is(err, auth.ErrRefused):
		return v.askToSignIn("That token is wrong, expired or revoked. Check it, or create another.", next)
	case err != nil:
		return err
	case !t.Role.Covers(auth.Read):
		return v.askToSignIn("That is a minion's token, which may not read. Create one with the role read.", next)
	}
	return s.begin(v, t.ID, next)
}

// ownLink returns a link if that is to one of the pages, and else one to the first.
func ownLink(link string) string {
	name, rest, _ := strings.Cut(link, "?")
	query, _ := url.ParseQuery(rest) // what is malformed is left out
	if _, ok := pages[name]; !ok {
		name = home
	}
	return address(name, query)
}

func (s *Site) begin(v *visit, tokenID, next string) error {
	secret, err := s.parts.Tokens.Begin(v.r.Context(), tokenID)
	if err == nil {
		v.setSession(secret, int(auth.SessionLife.Seconds()))
		redirect(v.w, next)
	}
	return err
}

func (s *Site) signOut(v *visit) error {
	v.setSession("", -1)
	err := s.parts.Tokens.End(v.r.Context(), v.session())
	if err == nil {
		redirect(v.w, "./")
	}
	return err
}

// cookieName has the port, which browsers do not keep cookies apart by.
func (v *visit) cookieName() string {
	_, port, _ := net.SplitHostPort(v.r.Host)
	return "ledger_session" + port
}

func (v *visit) session() string {
	if c, err := v.r.Cookie(v.cookieName()); err == nil {
		return c.Value
	}
	return ""
}

// setSession names no path, so the cookie goes to the pages' directory alone. Lax
// lets a link from an alert arrive signed in, and no GET changes the ledger.
func (v *visit) setSession(secret string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(), Value: secret, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (v *visit) askToSignIn(problem, next string) error {
	v.Title, v.Every, v.code = "Sign in", 0, http.StatusUnauthorized
	return v.render("sign-in", struct{ Problem, Next string }{problem, next})
}
