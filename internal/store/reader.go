package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/retake/retake/internal/delta"
	"github.com/retake/retake/internal/run"
)

// The memory that a Reader keeps for whole blobs, and for the links of chains.
const (
	contentBudget = 64 << 20
	linkBudget    = 64 << 20
)

// A Reader reads blobs, and remembers enough that requests read in order each
// cost one copy and one hash. It is safe for concurrent use.
type Reader struct {
	store    *Store
	contents cache[[]byte]
	links    cache[link]
}

// A link is a blob unpacked: its content, or a delta and the base of that.
type link struct {
	content []byte
	delta   *delta.Delta
	base    run.Hash
}

// Reader returns a Reader with nothing cached.
func (s *Store) Reader() *Reader {
	return &Reader{store: s, contents: cache[[]byte]{budget: contentBudget}, links: cache[link]{budget: linkBudget}}
}

// Blob returns the content that has this hash, having checked that it does.
// The caller must not modify it. The error wraps ErrNotFound if it is not stored.
func (r *Reader) Blob(ctx context.Context, hash run.Hash) ([]byte, error) {
	if content, ok := r.contents.get(hash); ok {
		return content, nil
	}
	l, err := r.link(ctx, hash)
	if err != nil {
		return nil, err
	}
	content := l.content
	if l.delta != nil {
		if content, err = r.rebuild(ctx, hash, l); err != nil {
			return nil, err
		}
	}
	if run.Sum(content) != hash {
		return nil, damaged(hash, errors.New("its content has another hash"))
	}
	r.contents.put(hash, content, len(content))
	return content, nil
}

// Base returns the blob against which this one is stored, or the zero Hash.
func (r *Reader) Base(ctx context.Context, hash run.Hash) (run.Hash, error) {
	l, err := r.link(ctx, hash)
	return l.base, err
}

// rebuild follows the chain from l until it has every byte or meets whole content.
func (r *Reader) rebuild(ctx context.Context, hash run.Hash, l link) ([]byte, error) {
	target := l.delta.Rebuild()
	landmark := hash // moved at every power of two, so that a loop comes back to it
	for steps := 1; l.delta != nil && !target.Done(); steps++ {
		base := l.base
		if base == landmark {
			return nil, damaged(hash, errors.New("its chain of deltas is a loop"))
		}
		if steps&(steps-1) == 0 {
			landmark = base
		}
		var err error
		if content, ok := r.contents.get(base); ok {
			l = link{content: content}
		} else if l, err = r.link(ctx, base); err != nil {
			return nil, fmt.Errorf("rebuild blob %.12s: %w", hash, err)
		}
		if l.delta == nil {
			break
		}
		if err := target.Through(l.delta); err != nil {
			return nil, damaged(hash, err)
		}
	}
	content, err := target.Finish(l.content)
	if err != nil {
		return nil, damaged(hash, err)
	}
	return content, nil
}

func (r *Reader) link(ctx context.Context, hash run.Hash) (link, error) {
	if l, ok := r.links.get(hash); ok {
		return l, nil
	}
	packed, err := r.store.backend.Blob(ctx, hash)
	if err != nil {
		return link{}, err
	}
	data, err := r.store.codec.expand(packed.Data)
	if err != nil {
		return link{}, damaged(hash, err)
	}
	if packed.Base.IsZero() {
		r.links.put(hash, link{content: data}, len(data))
		return link{content: data}, nil
	}
	d, err := delta.Parse(data, MaxRecord)
	if err != nil {
		return link{}, damaged(hash, err)
	}
	l := link{delta: d, base: packed.Base}
	r.links.put(hash, l, d.Footprint())
	return l, nil
}

// event reads the blob that should hold the event of this number.
func (r *Reader) event(ctx context.Context, hash run.Hash, number int) (run.Event, error) {
	data, err := r.Blob(ctx, hash)
	if err != nil {
		return run.Event{}, err
	}
	e, err := DecodeEvent(data)
	if err == nil && e.Number != number {
		err = fmt.Errorf("event %d stands in its place", e.Number)
	}
	return e, err
}

// Tree reads a blob that holds a run.Tree.
func (r *Reader) Tree(ctx context.Context, hash run.Hash) (run.Tree, error) {
	data, err := r.Blob(ctx, hash)
	if err != nil {
		return nil, err
	}
	tree, err := run.DecodeTree(data)
	if err != nil {
		return nil, fmt.Errorf("blob %.12s: %w", hash, err)
	}
	return tree, nil
}
