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

	"jobledger/internal/api"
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

func (s *Site) acceptInvitation(req *request) error {
	i := s.invitation.Load()
	valid := i != nil && time.Now().Before(i.expires) && subtle.ConstantTimeCompare([]byte(i.code), []byte(req.r.FormValue("code"))) == 1
	if valid && req.r.Method == http.MethodGet && s.invitation.CompareAndSwap(i, nil) {
		err := s.begin(req, i.token, "./")
		if err != nil {
			s.invitation.CompareAndSwap(nil, i) // it has not worked yet
		}
		return err
	}
	if _, err := s.parts.Tokens.CheckSession(req.r.Context(), req.session()); err == nil {
		redirect(req.w, "./")
		return nil
	}
	return req.askToSignIn("That link has been used, or has expired. Sign in with a token.", "")
}

func (s *Site) signIn(req *request) error {
	req.r.Body = http.MaxBytesReader(req.w, req.r.Body, 64<<10)
	_ = http.NewResponseController(req.w).SetReadDeadline(time.Now().Add(strideTime)) // a recorder has none
	if err := req.r.ParseForm(); err != nil {
		return api.Errorf(api.Invalid, "the form is malformed or was cut short (%v): send it again", err)
	}
	next := localLink(req.r.PostFormValue("next"))
	t, err := s.parts.Tokens.Check(req.r.Context(), strings.TrimSpace(req.r.PostFormValue("token")))
	switch {
	case errors.Is(err, auth.ErrRefused):
		return req.askToSignIn("That token is wrong, expired or revoked. Check it, or create another.", next)
	case err != nil:
		return err
	case !t.Role.Covers(auth.Scoped):
		return req.askToSignIn("That is a minion's token, which may not read. Create one with the role read.", next)
	}
	return s.begin(req, t.ID, next)
}

// localLink returns a link if that is to one of the pages, and else one to the first.
func localLink(link string) string {
	name, rest, _ := strings.Cut(link, "?")
	query, _ := url.ParseQuery(rest) // what is malformed is left out
	if _, ok := pages[name]; !ok {
		name = home
	}
	return address(name, query)
}

func (s *Site) begin(req *request, tokenID, next string) error {
	secret, err := s.parts.Tokens.StartSession(req.r.Context(), tokenID)
	if err == nil {
		req.setSession(secret, int(auth.SessionLife.Seconds()))
		redirect(req.w, next)
	}
	return err
}

func (s *Site) signOut(req *request) error {
	req.setSession("", -1)
	err := s.parts.Tokens.EndSession(req.r.Context(), req.session())
	if err == nil {
		redirect(req.w, "./")
	}
	return err
}

// cookieName has the port, which browsers do not keep cookies apart by.
func (req *request) cookieName() string {
	_, port, _ := net.SplitHostPort(req.r.Host)
	return "ledger_session" + port
}

func (req *request) session() string {
	if c, err := req.r.Cookie(req.cookieName()); err == nil {
		return c.Value
	}
	return ""
}

// setSession names no path, so the cookie goes to the pages' directory alone. Lax
// lets a link from an alert arrive signed in, and no GET changes the ledger.
func (req *request) setSession(secret string, seconds int) {
	http.SetCookie(req.w, &http.Cookie{
		Name: req.cookieName(), Value: secret, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: req.r.TLS != nil || req.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (req *request) askToSignIn(problem, next string) error {
	req.Title, req.Every, req.code = "Sign in", 0, http.StatusUnauthorized
	return req.render("sign-in", struct{ Problem, Next string }{problem, next})
}
