package saltimport

import "context"

// Cache imports a local_cache.
func (im *Importer) Cache(ctx context.Context, cache Cache) error {
	for item := range cache.Items() {
		err := ctx.Err()
		im.done = item.Done
		if err == nil && item.Err == nil {
			err = im.add(ctx, item.Record, item.Path)
		} else if err == nil {
			im.bad(item.Path, item.Err)
		}
		if err != nil {
			return err
		}
	}
	im.done = 1
	return im.finish(ctx, nil)
}
