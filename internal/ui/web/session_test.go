package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

func TestTheLinkWorksOnce(t *testing.T) {
	r := newRig(t)
	r.stranger().get("enter?code=wrong").is(http.StatusUnauthorized)
	r.stranger().get("enter").is(http.StatusUnauthorized)
	r.stranger().do(http.MethodHead, r.link, "").is(http.StatusUnauthorized) // and it is not used up

	first := r.stranger()
	if p := first.get(r.link).is(http.StatusOK).says("first-job", "No jobs yet", "ledger run -- uname -a"); p.address != "" {
		t.Errorf("the link led to %q", p.address)
	}
	r.stranger().get(r.link).is(http.StatusUnauthorized).says("content", "That link has been used")
	first.get(r.link).is(http.StatusOK)
}

func TestEveryPageNeedsASession(t *testing.T) {
	r := newRig(t)
	r.publish("j1", "secret.function", "m")
	secret := r.token(api.TokenOrder{Role: "read"}).Secret
	for _, address := range []string{
		"/", "/ui", "./", "jobs", "job?jid=j1", "result?jid=j1&minion=m", "events?jid=j1", "event?seq=1", "proof?jid=j1",
		"minions", "minion?id=m", "topology", "service?name=s", "machines", "unknown", "jobs?at=1", "jobs?token=" + secret,
	} {
		p := r.stranger().get(address).is(http.StatusUnauthorized).says("content", "Sign in")
		if strings.Contains(p.body, "secret.function") || strings.Contains(p.body, secret) {
			t.Errorf("%s gives something away: %s", address, p.body)
		}
		if policy := p.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'; script-src 'self';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", address, policy)
		}
	}
}

func TestSignInTradesATokenForACookie(t *testing.T) {
	r := newRig(t)
	read, v := r.token(api.TokenOrder{Role: "read"}), r.stranger()
	v.post("sign-in", url.Values{"token": {"wrong"}}).is(http.StatusUnauthorized).says("content", "wrong, expired or revoked")
	v.post("sign-in", url.Values{"token": {r.token(api.TokenOrder{Minion: "m"}).Secret}}).is(http.StatusUnauthorized).says("content", "a minion's token")
	v.post("sign-in", url.Values{"token": {read.Secret}}, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)

	v.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	var cookie *http.Cookie
	for next, want := range map[string]string{"jobs?fun=a%26b": "jobs?fun=a%26b", "": "./", "//example.invalid/": "./", "javascript:alert(1)": "./"} {
		p := v.post("sign-in", url.Values{"token": {" " + read.Secret + "\n"}, "next": {next}}).is(http.StatusSeeOther)
		cookie = lt.Must(http.ParseSetCookie(p.header.Get("Set-Cookie")))
		if p.header.Get("Location") != want {
			t.Errorf("%q led to %q", next, p.header.Get("Location"))
		}
	}
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, read.Secret) {
		t.Errorf("the cookie is %v", cookie)
	}
	// It opens the pages alone.
	pair := cookie.Name + "=" + cookie.Value
	r.stranger().get("jobs", "Cookie", pair).is(http.StatusOK)
	r.stranger().get("/v1/jobs", "Cookie", pair).is(http.StatusUnauthorized)
	r.stranger().get("/v1/jobs", "Authorization", "Bearer "+cookie.Value).is(http.StatusUnauthorized)
	r.stranger().get("jobs", "Cookie", pair+"A").is(http.StatusUnauthorized)

	v.post("sign-out", nil).is(http.StatusSeeOther)
	r.stranger().get("jobs", "Cookie", pair).is(http.StatusUnauthorized)
}

func TestASessionEndsWithItsToken(t *testing.T) {
	r := newRig(t)
	read, v, other := r.token(api.TokenOrder{Role: "read"}), r.stranger(), r.signedIn()
	v.post("sign-in", url.Values{"token": {read.Secret}}).is(http.StatusOK)
	lt.Must(r.client.RevokeToken(t.Context(), read.ID, ""))
	v.get("./").is(http.StatusUnauthorized)
	other.get("./").is(http.StatusOK)
}
