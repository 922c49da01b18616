package ledger

// OnStep has fn called at each point at which a crash leaves another state.
func (l *Log) OnStep(fn func(name string)) { l.step = fn }
