package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/api/server"
	"jobledger/internal/auth"
)

// answer runs h, and shows its error if it has one. It does so even if the request's
// context has ended, since the caller may still listen.
func (s *Site) answer(h func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent := server.NewStatusWriter(w)
		v := &visit{site: s, w: sent, r: r, ctx: r.Context(), code: http.StatusOK, name: home, Now: time.Now(), Simulated: s.parts.Simulated}
		defer v.release()
		err := sent.Outcome(h(v))
		if errors.Is(err, auth.ErrRefused) {
			err = v.askToSignIn("", v.Here())
		} else if err != nil {
			err = v.fail(api.ErrorOf(err))
		}
		if err != nil {
			s.parts.Logger.Error("cannot show a page", "page", v.name, "error", err)
			http.Error(w, "The page cannot be shown: see the server's log.", http.StatusInternalServerError)
		}
	})
}

// fail shows a failure. The page keeps asking, unless that cannot help.
func (v *visit) fail(failure *api.Error) error {
	v.Tag, v.Every = "", 2*time.Second
	v.code = failure.Status()
	switch {
	case v.code == http.StatusNotFound:
		v.Title = "Not found"
	case v.code == http.StatusTooManyRequests || v.code >= http.StatusInternalServerError:
		v.Title = "The ledger cannot answer"
	default:
		v.Title, v.Every = "That cannot be shown", 0
	}
	if v.r.Method != http.MethodGet || failure.Kind == api.NoRoute {
		v.Every = 0
	}
	return v.render("problem", failure.Message)
}

// firstWait is how long a page waits for views that are being folded, before it
// says so. Its script then asks again, and waits for good.
const firstWait = 3 * time.Second

func (s *Site) serve(v *visit) error {
	name := cmp.Or(v.r.PathValue("page"), home)
	if strings.Contains(name, "/") {
		// Relative links would fail down there.
		first, _, _ := strings.Cut(name, "/")
		redirect(v.w, strings.Repeat("../", strings.Count(name, "/"))+ownLink(first+"?"+v.r.URL.RawQuery))
		return nil
	}
	p, known := pages[name]
	var untidy bool
	var misspelt error
	if known {
		v.name, v.Section = name, p.section
		untidy, misspelt = v.accept(strings.Fields(p.parameters + " at"))
	}
	var err error
	v.Caller, err = s.parts.Tokens.Resume(v.ctx, v.session())
	switch {
	case err != nil || misspelt != nil:
		return cmp.Or(err, misspelt)
	case !known:
		return &api.Error{Kind: api.NoRoute, Message: fmt.Sprintf("there is no page %.60q", name)}
	}
	if v.Status, err = ask[api.Status](v, "/v1/status", "quick", "true"); err != nil {
		return err
	}
	if moved, err := v.travel(); err != nil {
		return err
	} else if moved || untidy {
		redirect(v.w, v.Here())
		return nil
	}
	if v.Past == nil {
		// Ages such as "2 min ago" move without any event.
		v.Every, v.Tag = time.Second, fmt.Sprintf(`"%d-%d-%d-%t"`, v.Status.Head, len(v.Status.Damage), v.Now.Unix()/10, v.Lagging())
		if v.r.Header.Get("If-None-Match") == v.Tag {
			v.w.WriteHeader(http.StatusNotModified)
			return nil
		}
	}
	return s.show(v, p)
}

func (s *Site) show(v *visit, p page) error {
	impatient := v.r.Header.Get("Ledger-Refresh") == "" && templates()[v.name] != nil
	if v.Past != nil && impatient || v.Lagging() && templates()[v.name] != nil {
		var cancel context.CancelFunc
		v.ctx, cancel = context.WithTimeout(v.ctx, firstWait)
		defer cancel()
	}
	pool := s.present
	if oneJob := v.query.Has("jid"); v.Past != nil && !oneJob { // which needs only its own events
		pool = s.past
	}
	var content any
	err := v.hold(pool)
	if err == nil {
		content, err = p.show(v)
	}
	switch {
	case err != nil && errors.Is(v.ctx.Err(), context.DeadlineExceeded):
		v.Title, v.Tag, v.Every, v.code = "Reading the log", "", time.Second, http.StatusAccepted
		return v.render("folding", nil)
	case err != nil || content == nil:
		return err
	}
	return v.render(v.name, content)
}

// accept keeps the parameters that have a value. It reports whether a form sent
// any without, and fails for one that is not among names.
func (v *visit) accept(names []string) (untidy bool, err error) {
	given, err := url.ParseQuery(v.r.URL.RawQuery)
	v.query = (url.Values{})
	if err != nil {
		err = invalid("the address is malformed: %v", err)
	}
	for name, values := range given {
		kept := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
		untidy = untidy || len(kept) < len(values)
		if !slices.Contains(names, name) {
			err = invalid("this page has no parameter %.40q; it takes: %s", name, strings.Join(names, ", "))
		} else if len(kept) > 0 {
			v.query[name] = kept
		}
	}
	return untidy, err
}

func invalid(format string, args ...any) error {
	return &api.Error{Kind: api.Invalid, Message: fmt.Sprintf(format, args...)}
}
