package ledger

import (
	"context"

	"jobledger/subjects"
)

// A Call is what a job asks, and of whom.
type Call struct {
	Fun        string `json:"fun"`
	Args       []any  `json:"arg,omitempty"`
	Target     string `json:"tgt,omitempty"`
	TargetType string `json:"tgt_type,omitempty"`
	User       string `json:"user,omitempty"`
	// Minions are the ids that are expected to return.
	Minions []string `json:"minions"`
}

// A Result is what one minion answers. A nonzero Retcode is a failure.
type Result struct {
	Value   any `json:"return"`
	Retcode int `json:"retcode"`
}

// Publish appends the publish of a job; see [Log.Append].
func (l *Log) Publish(ctx context.Context, jid string, call Call) (Receipt, error) {
	return l.appendValue(ctx, Record{Kind: subjects.Publish, JID: jid}, call)
}

// Return appends one minion's return; see [Log.Append].
func (l *Log) Return(ctx context.Context, jid, minion string, result Result) (Receipt, error) {
	return l.appendValue(ctx, Record{Kind: subjects.Return, JID: jid, Minion: minion}, result)
}

func (l *Log) appendValue(ctx context.Context, r Record, data any) (_ Receipt, err error) {
	if r.Data, err = ValueOf(data); err != nil {
		return Receipt{}, err
	}
	return l.Append(ctx, r)
}
