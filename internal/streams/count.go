package streams

import (
	"context"
	"encoding/json"
	"math"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// infoOn is like [Info], but its State.NumSubjects counts only those that match a filter, if
// there is one. nats.go would fetch their names too, which can be more than a leaf node lets through.
func infoOn(ctx context.Context, js jetstream.JetStream, name, filter string) (*jetstream.StreamInfo, error) {
	if filter == "" {
		return Info(ctx, js, name)
	}
	request, _ := json.Marshal(map[string]any{"subjects_filter": filter, "offset": math.MaxInt32}) // always encodes
	return Ask(ctx, js, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return parseInfo(js.Conn().RequestWithContext(ctx, apiPrefix(js)+"STREAM.INFO."+name, request))
	})
}

func parseInfo(reply *nats.Msg, err error) (*jetstream.StreamInfo, error) {
	var answer struct {
		jetstream.StreamInfo
		Total uint64
		Error *jetstream.APIError
	}
	if err != nil {
		return nil, err
	} else if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return nil, err
	} else if answer.Error != nil {
		return nil, answer.Error
	}
	answer.State.NumSubjects = answer.Total
	return &answer.StreamInfo, nil
}

func apiPrefix(js jetstream.JetStream) string {
	switch opts := js.Options(); {
	case opts.Domain != "":
		return "$JS." + opts.Domain + ".API."
	case opts.APIPrefix != "":
		return strings.TrimSuffix(opts.APIPrefix, ".") + "."
	}
	return jetstream.DefaultAPIPrefix
}
