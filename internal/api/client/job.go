package client

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
	"jobledger/internal/spill"
)

// mostHeld is how many bytes of a job's results stay in memory.
const mostHeld = 32 << 20

// A Job is a job of any size. Its minions lack their results, which [Job.Results] gives one at a
// time. It has arrived whole, so its user may be as slow as it likes. It must be closed.
type Job struct {
	api.Job

	client  *Client
	store   spill.Store
	entries map[string]spill.Part
}

// OpenJob reads one job, with the minions that pass filter.
func (c *Client) OpenJob(ctx context.Context, jid string, filter url.Values) (*Job, error) {
	j := &Job{client: c}
	return j, c.retry(ctx, func() error {
		_, err := c.once(ctx, call{method: http.MethodGet, path: "/v1/jobs/" + api.PathSegment(jid), query: filter, into: j}, nil)
		return err
	})
}

// Wait returns a job when it is complete, or as it stands at the deadline.
func (c *Client) Wait(ctx context.Context, jid string, filter url.Values, deadline time.Time) (j *Job, complete bool, err error) {
	j = &Job{client: c}
	err = c.retry(ctx, func() error {
		timeout := max(time.Until(deadline), 0)
		query := url.Values{"timeout": {timeout.String()}}
		maps.Copy(query, filter)
		status, err := c.once(ctx, call{
			method: http.MethodGet, path: "/v1/jobs/" + api.PathSegment(jid) + "/wait", query: query, into: j, within: timeout + answerTime/3,
		}, nil)
		complete = status == http.StatusOK && err == nil
		return err
	})
	return j, complete, err
}

// Close gives up the results.
func (j *Job) Close() { j.store.Close() }

// read starts afresh, since an earlier attempt may have broken off.
func (j *Job) read(body io.Reader, size int64) error {
	j.Close()
	room, holdsLarge := mostHeld, false
	j.store = spill.Store{Room: func(n int) bool {
		room -= n
		return room >= 0
	}}
	j.Job, j.entries = api.Job{}, map[string]spill.Part{}
	in, minions := msgpack.NewReader(body, size), map[string]api.Minion{}
	readMinion := func(id string) error {
		entry, err := in.Value(api.MaxDepth)
		if err != nil {
			return err
		}
		m, err := decodeMinion(entry)
		if err != nil {
			return err
		}
		minions[id] = m.WithoutResults()
		// One result of any size stays where it is: reading it back would only take as much again.
		if len(entry) > mostHeld && !holdsLarge {
			j.entries[id], holdsLarge = spill.Held(entry), true
			return nil
		}
		_, err = j.store.Write(entry)
		j.entries[id] = j.store.Cut()
		return err
	}
	var fields [][]byte
	err := in.Map(func(key string) error {
		if key == api.MinionsField {
			return in.Map(readMinion)
		}
		value, err := in.Value(api.MaxDepth)
		fields = append(fields, msgpack.FromText(key), value)
		return err
	})
	if err == nil {
		err = msgpack.Unmarshal(msgpack.MapOf(fields...), &j.Job)
	}
	if err != nil {
		j.Close()
	}
	j.Minions = minions
	return err
}

// decodeMinion leaves the result where it is, since it may be too large to copy.
func decodeMinion(entry []byte) (m api.Minion, _ error) {
	var value msgpack.Value
	rest := msgpack.Rewrite(entry, func(key string, field []byte) []byte {
		if key != result.ValueKey {
			return field
		} else if msgpack.KindOf(field) != msgpack.Null {
			value = field
		}
		return nil
	})
	err := msgpack.Unmarshal(rest, &m)
	m.Value = value
	return m, err
}

// Results hands some of the job's minions to visit, in this order and with their results.
// It asks the server for those that the answer has omitted.
func (j *Job) Results(ctx context.Context, ids []string, visit func(id string, m api.Minion)) error {
	for _, id := range ids {
		entry, err := j.store.Bytes(j.entries[id])
		if err != nil {
			return err
		}
		m, err := decodeMinion(entry)
		if err == nil && m.Omitted != "" {
			err = j.fill(ctx, &m.Return)
			for i := 0; err == nil && i < len(m.Conflicts); i++ {
				err = j.fill(ctx, &m.Conflicts[i])
			}
		}
		if err != nil {
			return err
		}
		visit(id, m)
	}
	return nil
}

// fill takes the value of a return from its event.
func (j *Job) fill(ctx context.Context, r *api.Return) error {
	e, err := fetch[api.Event](ctx, j.client, call{method: http.MethodGet, path: fmt.Sprint("/v1/events/", r.Seq)})
	if err == nil && e.Data == nil {
		return api.Errorf(api.Unavailable, "job %q changed while it was read: try again", j.JID)
	}
	r.Value = e.Data.Get(result.ValueKey)
	return err
}

// WriteJSON writes the job as the server gave it, on one line.
func (j *Job) WriteJSON(to io.Writer) error {
	doc := j.Job
	doc.Minions = nil
	frame, err := msgpack.Marshal(doc)
	w := msgpack.Writer{To: to, JSON: true, Err: err}
	return w.Document(frame, api.MinionsField, slices.Sorted(maps.Keys(j.entries)), func(id string) error {
		entry, err := j.store.Bytes(j.entries[id])
		if err == nil {
			w.Value(entry)
		}
		return err
	})
}
