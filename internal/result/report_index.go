package result

import "slices"

// A ReportIndex answers for many findings in turn, each in a time that does not grow with the report.
type ReportIndex struct {
	report *Report
	// These have the place of the first failure with each mark, alias and kin.
	marks, aliases         map[string]int
	kin                    map[maskedKin]int
	drifted, idle, skipped map[string]bool
}

type maskedKin struct {
	kin    string
	masked bool
}

// Index returns the index of a report, which must not change afterwards.
func (r *Report) Index() *ReportIndex {
	x := &ReportIndex{
		report: r, marks: map[string]int{}, aliases: map[string]int{}, kin: map[maskedKin]int{},
		drifted: map[string]bool{}, idle: setOf(r.Idle), skipped: setOf(r.Skipped),
	}
	for i, f := range slices.Backward(r.Failures) {
		x.marks[f.Mark], x.aliases[f.Alias], x.kin[maskedKin{f.Kin, f.masked()}] = i, i, i
	}
	for _, f := range r.Drifted {
		x.drifted[f.Mark] = true
	}
	return x
}

func setOf(marks []string) map[string]bool {
	set := make(map[string]bool, len(marks))
	for _, mark := range marks {
		set[mark] = true
	}
	return set
}

// About returns the part of the report that bears on one finding. For that finding, its
// Covers, Settles, Passes and Failure are those of the whole report.
func (x *ReportIndex) About(f Finding) *Report {
	r := *x.report
	r.Failures, r.Drifted, r.Idle, r.Skipped = nil, nil, nil, nil
	var places []int
	if i, ok := x.marks[f.Mark]; ok {
		places = append(places, i)
	}
	if i, ok := x.aliases[f.Alias]; ok {
		places = append(places, i)
	}
	if i, ok := x.kin[maskedKin{f.Kin, !f.masked()}]; ok {
		places = append(places, i)
	}
	slices.Sort(places)
	for _, i := range slices.Compact(places) {
		r.Failures = append(r.Failures, x.report.Failures[i])
	}
	if x.drifted[f.Mark] {
		r.Drifted = []Finding{{Mark: f.Mark}}
	}
	if x.idle[f.Mark] || x.idle[f.Alias] {
		r.Idle = []string{f.Mark}
	}
	if x.skipped[f.Mark] {
		r.Skipped = []string{f.Mark}
	}
	return &r
}
