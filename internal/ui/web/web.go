// Package web is the page for people. It is a client of the API, inside the
// server's process, so it can show nothing that a read token could not ask for.
//
// What a minion or a user wrote reaches a page only through html/template, and a
// link only as a value in its query: a browser would rewrite a path such as "..".
package web

import (
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"jobledger/internal/auth"
	"jobledger/internal/budget"
)

// prefix is the path of the pages. They refer to each other by relative links.
const prefix = "/ui/"

// Parts are what the pages are made from.
type Parts struct {
	// API is asked with what the token of the session may read.
	API    http.Handler
	Tokens *auth.Store
	// SilentAfter is how long a minion may give no answer before it counts as silent.
	SilentAfter time.Duration
	// Simulated labels each page as showing no real fleet.
	Simulated bool
	// Timeline is nil unless a past was made up and recorded all at once.
	Timeline Timeline
	Logger   *slog.Logger
}

// A Timeline dates the events of such a past. For any other time or event, it returns zero.
type Timeline interface {
	SeqAt(time.Time) uint64
	TimeOf(seq uint64) time.Time
}

// A Site serves the pages of one ledger.
type Site struct {
	parts      Parts
	invitation atomic.Pointer[invitation]
	// The API bounds what it holds, and these what pages hold of its answers.
	pages, large *budget.Pool
}

// New returns a site.
func New(p Parts) *Site {
	return &Site{
		parts: p,
		pages: budget.NewPool("pages", 8, 10*time.Second),
		large: budget.NewPool("large results", 1, 30*time.Second),
	}
}

// A page has a template of its name, which is also its address.
type page struct {
	// section is the page that it belongs to in the menu.
	section string
	// required are the parameters that it cannot do without, and optional the others that it takes, beside at.
	required, optional string
	// show returns what the template needs, or nil if it has answered.
	show func(*request) (any, error)
}

const home = "overview"

var pages = map[string]page{
	home:       {home, "", "span", showOverview},
	"jobs":     {"jobs", "", "fun target user minion service source status metadata since until all cursor", showJobs},
	"job":      {"jobs", "jid", "verdict minion skip", showJob},
	"result":   {"jobs", "jid minion", "", showResult},
	"events":   {"jobs", "jid", "cursor", showEvents},
	"event":    {"jobs", "", "seq", downloadEvent},
	"proof":    {"jobs", "jid", "", downloadProof},
	"diff":     {"jobs", "from to", "minion cursor", showDiff},
	"states":   {"states", "", "only id cursor", showStates},
	"state":    {"states", "id", "minion cursor", showState},
	"changes":  {"changes", "", "name state sls minion since until corrective cursor", showChanges},
	"find":     {"", "", "q", find},
	"search":   {"", "", "text minion fun since until cursor found", showSearch},
	"minions":  {"minions", "", "id only skip", showMinions},
	"causes":   {"minions", "", "cursor", showCauses},
	"minion":   {"minions", "id", "fun since until all cursor", showMinion},
	"topology": {"topology", "", "skip", showTopology},
	"service":  {"topology", "name", "skip", showService},
	"machines": {"topology", "", "id machine skip", showMachines},
}

// policy allows the site's own files, and nothing inline. Its script can make no
// markup of a string.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Before returns a handler that serves the pages, and leaves other paths to next.
func (s *Site) Before(next http.Handler) http.Handler {
	mux := http.NewServeMux()
	enter := func(w http.ResponseWriter, _ *http.Request) { redirect(w, prefix[1:]) }
	mux.HandleFunc("GET /{$}", enter)
	mux.HandleFunc("GET /ui", enter)
	mux.HandleFunc("GET /ui/static/{file}", serveStatic)
	mux.Handle("GET /ui/enter", s.answer(s.acceptInvitation))
	mux.Handle("POST /ui/sign-in", s.answer(s.signIn))
	mux.Handle("POST /ui/sign-out", s.answer(s.signOut))
	mux.Handle("GET /ui/{page...}", s.answer(s.serve))
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; (path != "/" || r.Method != http.MethodGet) && !strings.HasPrefix(path+"/", prefix) {
			next.ServeHTTP(w, r)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

// redirect keeps an address relative, so that a proxy may add to the path.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}
