package client

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
)

// Watch yields job events as they happen. When its server goes away it resumes
// where it was, so it misses none and repeats none. It calls started once it is
// sure to miss nothing from then on.
func (c *Client) Watch(ctx context.Context, filter url.Values, started func()) iter.Seq2[api.Happening, error] {
	return func(yield func(api.Happening, error) bool) {
		query := url.Values{}
		maps.Copy(query, filter)
		err := c.retry(ctx, func() error {
			resp, err := c.send(ctx, call{method: http.MethodGet, path: "/v1/watch", query: query}, api.Msgpack, nil)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if resp.Header.Get("Content-Type") != api.Stream {
				return decode(resp, new(any))
			}
			for in := bufio.NewReader(resp.Body); ; {
				id, data, err := nextMessage(in)
				if err != nil {
					return err
				}
				if id != "" {
					query.Set("after", id)
				}
				if started != nil {
					started()
					started = nil
				}
				if data == nil {
					continue
				}
				var h api.Happening
				if data, err = msgpack.FromMarkedJSON(data, api.MaxDepth); err == nil {
					err = msgpack.Unmarshal(data, &h)
				}
				if err != nil || !yield(h, nil) {
					return err
				}
			}
		})
		if err != nil {
			yield(api.Happening{}, err)
		}
	}
}

// nextMessage reads one whole server-sent event.
func nextMessage(in *bufio.Reader) (id string, data []byte, _ error) {
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return "", nil, io.ErrUnexpectedEOF // a stream never ends of its own accord
		}
		switch field, value, _ := bytes.Cut(line[:len(line)-1], []byte(": ")); string(field) {
		case "":
			return id, data, nil
		case "id":
			id = string(value)
		case "data":
			data = value
		}
	}
}
