package saltimport

import "context"

// Cache imports a local_cache.
func (im *Importer) Cache(ctx context.Context, cache Cache) error {
	for item := range cache.Items() {
		if err := ctx.Err(); err != nil {
			return err
		}
		im.done = item.Done
		if item.Err != nil {
			im.bad(item.Path, item.Err)
		} else if err := im.add(ctx, item.Record, item.Path); err != nil {
			return err
		}
	}
	im.done = 1
	return im.finish(ctx, nil)
}
