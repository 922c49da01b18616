package notify

import (
	"net/http"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"jobledger/internal/api"
)

// webhookBody is the payload that Standard Webhooks recommends.
func webhookBody(m message) any {
	m.Data.Minions = first(m.Data.Minions, listed)
	return struct {
		Type      string   `json:"type"`
		Timestamp api.Time `json:"timestamp"`
		Data      data     `json:"data"`
	}{m.Type, api.TimeOf(m.Time), m.Data}
}

// sign adds the headers of Standard Webhooks. The id is the message's, and the time the attempt's.
func (r Receiver) sign(h http.Header, id string, now time.Time, body []byte) error {
	h.Set(webhooks.HeaderWebhookID, id)
	h.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if r.signer == nil {
		return nil
	}
	signature, err := r.signer.Sign(id, now, body)
	h.Set(webhooks.HeaderWebhookSignature, signature)
	return err
}
