package store

import (
	"sync"

	"github.com/retake/retake/internal/run"
)

// A cache keeps what was used lately, in two generations: when the young one
// outgrows half the budget it becomes the old one, and the old one is dropped.
// It always holds the last value put. It is safe for concurrent use.
type cache[V any] struct {
	budget int

	mu         sync.Mutex
	young, old map[run.Hash]sized[V]
	size       int
}

type sized[V any] struct {
	value V
	size  int
}

func (c *cache[V]) get(hash run.Hash) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, ok := c.young[hash]
	if !ok {
		if item, ok = c.old[hash]; ok {
			c.add(hash, item)
		}
	}
	return item.value, ok
}

func (c *cache[V]) put(hash run.Hash, value V, size int) {
	const overhead = 160
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(hash, sized[V]{value, size + overhead})
}

func (c *cache[V]) add(hash run.Hash, item sized[V]) {
	if c.young == nil || c.size+item.size > c.budget/2 {
		c.young, c.old, c.size = map[run.Hash]sized[V]{}, c.young, 0
	}
	c.young[hash] = item
	c.size += item.size
}
