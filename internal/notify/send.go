package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/result"
)

const (
	attemptTime   = 15 * time.Second
	maxRetryAfter = time.Hour
	maxAnswer     = 16 << 10
)

// An answer is the end of one attempt. Its texts have nothing of the receiver's URL or secret.
type answer struct {
	status int
	body   string
	// failure is empty if the message was delivered.
	failure   string
	notBefore time.Time
}

// send makes one attempt. Only Alertmanager takes several messages at once.
func (r Receiver) send(ctx context.Context, messages ...message) answer {
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	request, err := r.request(ctx, messages, time.Now())
	if err != nil {
		return answer{failure: r.explain(err)}
	}
	// A transport follows no redirect. Messages are rare, so no connection is kept.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: r.authorities}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return answer{failure: r.explain(err)}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status decides
	a := answer{status: response.StatusCode, body: result.Truncate(strings.Join(strings.Fields(r.scrub(string(body))), " "))}
	status := strings.TrimSpace(fmt.Sprint("it answered ", a.status, " ", http.StatusText(a.status)))
	switch a.status / 100 {
	case 2:
	case 3:
		a.failure, a.body = status+", and redirects are not followed: put the final address in its url", ""
	default:
		a.failure, a.notBefore = strings.TrimSuffix(status+": "+a.body, ": "), retryAfter(response.Header.Get("Retry-After"), time.Now())
	}
	return a
}

func (r Receiver) request(ctx context.Context, messages []message, now time.Time) (*http.Request, error) {
	var doc any
	switch r.Format {
	case slack:
		doc = slackBody(messages[0])
	case alertmanager:
		doc = alertsOf(r.Name, messages, now)
	default:
		doc = webhookBody(messages[0])
	}
	body, _ := json.Marshal(doc) // always encodes
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "ledger/"+api.Version)
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if r.Format == alertmanager && r.secret != "" {
		request.Header.Set("Authorization", "Bearer "+r.secret)
	}
	return request, r.sign(request.Header, messages[0].ID, now, body)
}

// retryAfter reads that header, which has seconds or a date.
func retryAfter(header string, now time.Time) time.Time {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil {
		return now.Add(time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second)
	} else if at, err := http.ParseTime(header); err == nil {
		return now.Add(min(at.Sub(now), maxRetryAfter))
	}
	return time.Time{}
}

// explain words an error without the addresses that Go puts into it.
func (r Receiver) explain(err error) string {
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host cannot be looked up: " + r.scrub(failure.Err)
	} else if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "its certificate is for another host"
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "its certificate is from an unknown authority: name that in ca-file"
	} else if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprint("it gave no answer in ", attemptTime)
	}
	for {
		failure, ok := errors.AsType[*net.OpError](err)
		if !ok {
			return "it cannot be reached: " + result.Truncate(r.scrub(err.Error()))
		}
		err = failure.Err
	}
}

// scrub masks the URL and the secret in a text, since an answer may echo the request. It goes
// part by part, which also finds them where the slashes are escaped.
func (r Receiver) scrub(text string) string {
	password, _ := r.url.User.Password()
	login := r.url.User.Username() + ":" + password
	whole := []string{r.url.String(), r.url.Host, r.url.Hostname(), r.url.RequestURI(), r.url.Path, r.secret, strings.TrimPrefix(r.secret, "whsec_"), password}
	if r.url.User != nil {
		whole = append(whole, base64.StdEncoding.EncodeToString([]byte(login)))
	}
	for _, part := range strings.FieldsFunc(r.url.RequestURI()+"/"+login+"/"+r.secret, func(c rune) bool { return strings.ContainsRune("/?&=:", c) }) {
		if plain, _ := url.QueryUnescape(part); len(part) >= 8 {
			whole = append(whole, part, plain)
		}
	}
	whole = slices.DeleteFunc(whole, func(secret string) bool { return len(secret) < 2 })
	slices.SortFunc(whole, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range whole {
		pairs = append(pairs, secret, result.Masked)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
