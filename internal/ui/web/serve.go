package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/api/server"
	"jobledger/internal/auth"
)

// answer runs h, and shows its error if it has one. It does so even if the request's
// context has ended, since the caller may still listen.
func (s *Site) answer(h func(*request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server.LimitBody(w, r, strideTime)
		sent := &server.StatusWriter{ResponseWriter: w}
		req := &request{site: s, w: sent, r: r, ctx: r.Context(), code: http.StatusOK, name: home, Now: time.Now(), Simulated: s.parts.Simulated}
		defer req.release()
		err := sent.Outcome(h(req))
		if errors.Is(err, auth.ErrRefused) {
			err = req.askToSignIn("", req.Here())
		} else if err != nil {
			err = req.fail(api.ErrorOf(err))
		}
		if err != nil {
			s.parts.Logger.Error("cannot show a page", "page", req.name, "error", err)
			http.Error(w, "The page cannot be shown: see the server's log.", http.StatusInternalServerError)
		}
	})
}

// fail shows a failure. The page keeps asking, unless that cannot help.
func (req *request) fail(failure *api.Error) error {
	req.Tag, req.Every = "", 2*time.Second
	req.code = failure.Status()
	switch {
	case req.code == http.StatusNotFound:
		req.Title = "Not found"
	case req.code == http.StatusTooManyRequests || req.code >= http.StatusInternalServerError:
		req.Title = "The ledger cannot answer"
	default:
		req.Title, req.Every = "That cannot be shown", 0
	}
	if req.r.Method != http.MethodGet || failure.Kind == api.NoRoute {
		req.Every = 0
	}
	return req.render("problem", failure.Message)
}

// firstWait is how long a page waits for views that are being folded, before it
// says so. Its script then asks again, and waits for good.
const firstWait = 3 * time.Second

func (s *Site) serve(req *request) error {
	name := cmp.Or(req.r.PathValue("page"), home)
	if strings.Contains(name, "/") {
		// Relative links would fail down there.
		first, _, _ := strings.Cut(name, "/")
		redirect(req.w, strings.Repeat("../", strings.Count(name, "/"))+localLink(first+"?"+req.r.URL.RawQuery))
		return nil
	}
	p, known := pages[name]
	var untidy bool
	var malformed error
	if known {
		req.name, req.Section = name, p.section
		untidy, malformed = req.accept(strings.Fields(p.required + " " + p.optional + " at"))
	}
	var err error
	req.Caller, err = s.parts.Tokens.CheckSession(req.ctx, req.session())
	switch {
	case err != nil || malformed != nil:
		return cmp.Or(err, malformed)
	case !known:
		return api.Errorf(api.NoRoute, "there is no page %.60q", name)
	}
	if req.Status, err = get[api.Status](req, "/v1/status", "quick", "true"); err != nil {
		return err
	}
	if moved, err := req.resolveMoment(); err != nil {
		return err
	} else if moved || untidy {
		redirect(req.w, req.Here())
		return nil
	}
	if req.Past == nil {
		// Ages such as "2 min ago" move without any event.
		req.Every, req.Tag = time.Second, fmt.Sprintf(`"%d-%d-%d-%t"`, req.Status.Head, len(req.Status.Damage), req.Now.Unix()/10, req.Lagging())
		if req.r.Header.Get("If-None-Match") == req.Tag {
			req.w.WriteHeader(http.StatusNotModified)
			return nil
		}
	}
	return s.show(req, p)
}

func (s *Site) show(req *request, p page) error {
	for name := range strings.FieldsSeq(p.required) {
		if !req.query.Has(name) {
			return api.Errorf(api.Invalid, "this page needs %s= in its address", name)
		}
	}
	if req.Lagging() && templates()[req.name] != nil {
		var cancel context.CancelFunc
		req.ctx, cancel = context.WithTimeout(req.ctx, firstWait)
		defer cancel()
	}
	var content any
	err := req.hold(s.pages)
	if err == nil {
		content, err = p.show(req)
	}
	switch {
	case err != nil && (errors.Is(req.ctx.Err(), context.DeadlineExceeded) || api.ErrorOf(err).Kind == api.NotReady):
		req.Title, req.Tag, req.Every, req.code = "Reading the log", "", time.Second, http.StatusAccepted
		return req.render("folding", nil)
	case err != nil || content == nil:
		return err
	}
	return req.render(req.name, content)
}

// tracking matches the parameters that mail and chat programs add to a link.
var tracking = regexp.MustCompile(`^(utm_|mc_|_hs|mkt_|pk_|mtm_)|clid$|^(ref|source|igshid)$`)

// accept keeps the parameters that have a value, and are among names. It reports whether a form sent any
// without one. The page says which others it has ignored, since each may be a misspelt filter.
func (req *request) accept(names []string) (untidy bool, err error) {
	given, err := url.ParseQuery(req.r.URL.RawQuery)
	req.query = url.Values{}
	if err != nil {
		err = api.Errorf(api.Invalid, "the address is malformed: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		kept := slices.DeleteFunc(slices.Clone(given[name]), func(value string) bool { return value == "" })
		untidy = untidy || len(kept) < len(given[name])
		switch {
		case len(kept) == 0:
		case slices.Contains(names, name):
			req.query[name] = kept
		case !tracking.MatchString(name):
			req.Ignored, req.Takes = append(req.Ignored, name), strings.Join(names, ", ")
		}
	}
	return untidy && req.Ignored == nil, err
}
