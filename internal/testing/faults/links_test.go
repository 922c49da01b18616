package faults

import "time"

func cutAll(links ...*proxy) (mend func()) {
	var mends []func()
	for _, link := range links {
		mends = append(mends, link.cut())
	}
	return func() {
		for _, mend := range mends {
			mend()
		}
	}
}

func (r *rig) isolate(i int) (mend func()) {
	a, b := others(i)[0], others(i)[1]
	return cutAll(r.routes[i][a], r.routes[i][b], r.routes[a][i], r.routes[b][i])
}

func (r *rig) cutRoute(i, j int) (mend func()) { return cutAll(r.routes[i][j], r.routes[j][i]) }

// mute drops what one NATS server sends to another, whichever of them has dialled.
func (r *rig) mute(from, to int) (mend func()) {
	dialled, answered := r.routes[from][to].cutWay(fromCaller), r.routes[to][from].cutWay(toCaller)
	return func() {
		dialled()
		answered()
	}
}

// pin leaves a ledger server only the NATS server beside it, so that this is read from all along.
func (l *load) pin(i int) (mend func()) {
	mend = cutAll(l.uplinks[i][others(i)[0]], l.uplinks[i][others(i)[1]])
	l.awaitWrite(time.Now(), i)
	return mend
}

// awaitRival gives a follower that no longer hears the log's leader the time to stand for election.
func (l *load) awaitRival(leader int) {
	for limit := time.Now().Add(10 * time.Second); time.Now().Before(limit); time.Sleep(100 * time.Millisecond) {
		for _, i := range others(leader) {
			if now, err := l.askLeader(i, "LEDGER"); err == nil && now != leader {
				return
			}
		}
	}
}
