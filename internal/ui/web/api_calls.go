package web

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"jobledger/internal/api"
	"jobledger/internal/api/server"
	"jobledger/internal/encoding/msgpack"
)

// get fetches a document from the API, with names and their values. Empty ones are left out.
func get[T any](req *request, path string, pairs ...string) (T, error) {
	return getWith[T](req, path, changed(nil, pairs))
}

// getAtMoment is like get, at the moment that the page shows.
func getAtMoment[T any](req *request, path string, pairs ...string) (T, error) {
	return getWith[T](req, path, changed(req.moment(), pairs))
}

// moment returns a new query for the moment that the page shows.
func (req *request) moment() url.Values {
	if req.Past == nil {
		return url.Values{}
	}
	return url.Values{"at": {strconv.FormatUint(req.Past.Seq, 10)}}
}

func getWith[T any](req *request, path string, query url.Values) (doc T, _ error) {
	a := &answer{header: http.Header{}}
	if err := req.call(a, api.Msgpack, path, query); err != nil {
		return doc, err
	} else if a.status == http.StatusOK {
		return doc, msgpack.Unmarshal(a.Bytes(), &doc)
	}
	return doc, a.failure(req.ctx, path)
}

func (req *request) call(w http.ResponseWriter, mediaType, path string, query url.Values) error {
	r, err := http.NewRequestWithContext(req.ctx, http.MethodGet, path+"?"+query.Encode(), nil)
	if err == nil {
		r.Header.Set("Accept", mediaType)
		req.site.parts.API.ServeHTTP(w, r.WithContext(server.TrustReader(r.Context(), req.Caller)))
	}
	return err
}

// An answer is the API's, in memory.
type answer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *answer) Header() http.Header { return a.header }

func (a *answer) WriteHeader(status int) {
	length, _ := strconv.Atoi(a.header.Get("Content-Length"))
	a.status = status
	a.Grow(length)
}

func (a *answer) failure(ctx context.Context, path string) error {
	var failure api.Failure
	if err := ctx.Err(); err != nil {
		return err
	} else if msgpack.Unmarshal(a.Bytes(), &failure) != nil || failure.Error == nil {
		return fmt.Errorf("the API answered %d to %.200s", a.status, path)
	}
	return failure.Error
}
