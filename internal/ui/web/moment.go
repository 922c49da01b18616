package web

import (
	"strconv"
	"time"

	"jobledger/internal/api"
	"jobledger/internal/encoding/input"
)

// travel goes to the moment in the parameter at: a time, or an event's sequence. It
// reports true if it has instead put a time such as "2h" in a form that will keep.
func (v *visit) travel() (moved bool, _ error) {
	at := v.Param("at")
	if at == "" {
		return false, nil
	}
	if _, err := strconv.ParseUint(at, 10, 63); err != nil {
		t, err := input.Time(at, v.Now)
		switch {
		case err != nil:
			v.query.Del("at")
			return false, invalid("%v", err)
		case !t.Before(v.Now):
			v.query.Del("at")
			return true, nil
		case stamp(t) != at:
			v.query.Set("at", stamp(t))
			return true, nil
		}
		if backdate := v.site.parts.Backdate; backdate != nil && backdate(t) > 0 {
			v.Past, v.Now = &api.Position{Seq: backdate(t), Time: api.TimeOf(t)}, t.Local()
			return false, nil
		}
	}
	position, err := ask[api.Position](v, "/v1/position", "at", at)
	if err != nil {
		v.query.Del("at") // so that the page's links lead somewhere
		return false, err
	}
	v.Past = &position
	if position.Time != "" {
		v.Now = position.Time.Parse().Local()
	}
	return false, nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// A choice is a link among several.
type choice struct {
	Label, Link string
	Chosen      bool
}

// Leaps returns links to this page at earlier moments.
func (v *visit) Leaps() (leaps []choice) {
	for _, leap := range [][2]string{{"1 minute", "1m"}, {"15 minutes", "15m"}, {"1 hour", "1h"}, {"1 day", "1d"}, {"1 week", "1w"}} {
		at := leap[1] // in the present, it counts from the click
		if t, _ := input.Time(at, v.Now); v.Past != nil {
			at = stamp(t)
		}
		leaps = append(leaps, choice{Label: leap[0], Link: v.Here("at", at, "cursor", "")})
	}
	return leaps
}

// Kept returns the parameters that stay when the moment changes.
func (v *visit) Kept() map[string][]string { return changed(v.query, []string{"at", "", "cursor", ""}) }

// Seq returns the last event that the page goes by.
func (v *visit) Seq() uint64 {
	if v.Past != nil {
		return v.Past.Seq
	}
	return v.Status.Head
}

// time reads a parameter for the API. An age counts from the moment that is shown.
func (v *visit) time(name string) (string, error) {
	if v.Param(name) == "" {
		return "", nil
	}
	t, err := input.Time(v.Param(name), v.Now)
	if err != nil {
		return "", invalid("%s: %v", name, err)
	}
	return t.Format(time.RFC3339Nano), nil
}
