package engine

import "context"

// Sides returns what a page of the run ref shows. That is a comparison, of the run
// with against it or else of its base against it; or if alone is set, or there
// is no such base, only the run itself, as a, and b is nil.
func (e *Engine) Sides(ctx context.Context, ref, with string, alone bool) (a, b *View, err error) {
	if b, err = e.View(ctx, ref); err != nil || alone {
		return b, nil, err
	}
	if with != "" {
		a, err = e.View(ctx, with)
	} else {
		a, err = b.Base(ctx)
	}
	if a == nil {
		return b, nil, err
	}
	return a, b, err
}
