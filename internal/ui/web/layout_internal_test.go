package web

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"

	"jobledger/internal/api"
	lt "jobledger/internal/testing/ledgertest"
)

func TestBanners(t *testing.T) {
	for want, status := range map[string]api.Status{
		"":         {Head: 5000, Views: api.Views{Position: 4990}, Replicas: 3, Current: 3},
		"lag":      {Head: 5000},
		"damage":   {Damage: []string{"event 2: it is gone"}},
		"full":     {Full: "the disk is full"},
		"replicas": {Replicas: 3, Current: 2},
	} {
		w := httptest.NewRecorder()
		v := &request{w: w, r: httptest.NewRequest(http.MethodGet, prefix, nil), code: http.StatusOK, Status: status}
		lt.Check(v.render("folding", nil))
		got := []string{""}
		for _, m := range regexp.MustCompile(`class="banner \w+" role="\w+" id="(\w+)"`).FindAllStringSubmatch(w.Body.String(), -1) {
			got = append(got, m[1])
		}
		if !slices.Equal(got, slices.Compact([]string{"", want})) {
			t.Errorf("%+v has the banners %q", status, got)
		}
	}
}
