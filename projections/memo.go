package projections

// maxMemos bounds what a query remembers.
const maxMemos = 1024

// Memo returns what work has made of a key earlier in the same query, or else calls it. It is for
// what many minions have in common, such as their job. A fold must not use it, since its rows change.
func Memo[K comparable, V any](r *Rows, key K, work func() V) V {
	type name struct{ key K } // which differs for each type of key and of value
	if value, known := r.memos[name{key}]; known {
		return value.(V)
	}
	value := work()
	if r.memos == nil || len(r.memos) == maxMemos {
		r.memos = map[any]any{}
	}
	r.memos[name{key}] = value
	return value
}
