package streams

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"jobledger/internal/errs"
)

// Part returns the bucket's stream, to be healed by a function that is given the test for a flawed object.
func (b *ObjectStore) Part(heal func(ctx context.Context, flawed func(ObjectRef) bool) error) Part {
	return Part{
		Stream: b.stream,
		Sound:  func(m *Msg) bool { return len(m.Data) == chunkSize || soundValue(m) },
		InUse:  b.inUse,
		Heal: func(ctx context.Context, flaws []Flaw) error {
			subjects := map[string]bool{}
			for _, f := range flaws {
				subjects[f.Subject] = true
			}
			return heal(ctx, func(r ObjectRef) bool {
				return slices.ContainsFunc(b.subjectsOf(r), func(s string) bool { return subjects[s] })
			})
		},
	}
}

// Renew stores the chosen objects anew under their names. It deletes a new copy
// whose description has by then been abandoned, as whoever deletes those may have missed it.
func (b *ObjectStore) Renew(ctx context.Context, chosen func(ObjectRef) bool, abandoned func(description string) (bool, error)) error {
	all, err := b.metasOfAll(ctx)
	for i := 0; i < len(all) && err == nil; i++ {
		if chosen(refOf(&all[i].ObjectInfo)) {
			err = b.renew(ctx, all[i], abandoned)
		}
	}
	return err
}

// renew keeps both copies described at every step, so that a crash hides none from [ObjectStore.List].
func (b *ObjectStore) renew(ctx context.Context, m meta, abandoned func(description string) (bool, error)) error {
	content, err := b.Get(ctx, refOf(&m.ObjectInfo))
	if errors.Is(err, errs.ErrMissingOrAltered) {
		return nil // a rival has renewed it, or no replica has it, which its readers report
	} else if err != nil {
		return err
	}
	fresh, err := b.Put(ctx, "renewal/"+rand.Text(), m.Description, content)
	if err != nil {
		return err
	}
	old, renewed := m.ObjectInfo, m.ObjectInfo
	old.Name, renewed.NUID = "renewal/"+rand.Text(), fresh.NUID
	if _, err := b.send(ctx, b.metaMsg(&old), 0); err != nil {
		return err
	}
	if _, err := b.send(ctx, b.metaMsg(&renewed), m.seq); Taken(err) {
		return b.Shred(ctx, append(b.subjectsOf(fresh), b.metaOf(old.Name)))
	} else if err != nil {
		return err
	}
	spent := append(b.subjectsOf(refOf(&old)), b.metaOf(fresh.Name))
	if gone, err := abandoned(m.Description); err != nil {
		return err
	} else if gone {
		spent = append(b.subjectsOf(refOf(&renewed)), spent...)
	}
	return b.Shred(ctx, spent)
}

// inUse returns the flaws in the description or a chunk of an object that can be read, and in
// all that most replicas have. The rest of an unfinished put stays, and its loss shows a bad disk.
func (b *ObjectStore) inUse(ctx context.Context, flaws []Flaw) (used []Flaw, _ error) {
	all, err := b.metasOfAll(ctx)
	if err != nil {
		return nil, err
	}
	bySubject := map[string][]Flaw{}
	for _, f := range flaws {
		if f.OnMost {
			used = append(used, f)
		} else {
			bySubject[f.Subject] = append(bySubject[f.Subject], f)
		}
	}
	for _, m := range all {
		own := slices.DeleteFunc(bySubject[b.metaOf(m.Name)], func(f Flaw) bool { return f.Sequence != m.seq })
		own = append(own, bySubject[b.chunks(m.NUID)]...)
		if len(own) == 0 {
			continue
		}
		if _, err := b.Get(ctx, refOf(&m.ObjectInfo)); err == nil {
			used = append(used, own...)
			delete(bySubject, b.chunks(m.NUID)) // a renewal describes its chunks twice
		} else if !ObjectMissing(err) {
			return nil, err
		}
	}
	slices.SortFunc(used, func(x, y Flaw) int { return cmp.Compare(x.Sequence, y.Sequence) })
	return used, nil
}
