// Package cache keeps what was used lately, within a budget of bytes.
package cache

import "sync"

// overhead is roughly what an item takes besides its value.
const overhead = 160

// A Cache holds two generations: when the young one outgrows half the budget it
// becomes the old one, and the old one is dropped. It always holds the last
// value put, however large. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	budget int

	mu         sync.Mutex
	young, old map[K]sized[V]
	size       int
}

type sized[V any] struct {
	value V
	size  int
}

// New returns an empty Cache that keeps about budget bytes.
func New[K comparable, V any](budget int) *Cache[K, V] { return &Cache[K, V]{budget: budget} }

// Get returns the value last put under key, if it is still held.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, ok := c.young[key]
	if !ok {
		if item, ok = c.old[key]; ok {
			c.add(key, item)
		}
	}
	return item.value, ok
}

// Put keeps a value that takes size bytes, in place of any other under key.
func (c *Cache[K, V]) Put(key K, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, sized[V]{value, size + overhead})
}

func (c *Cache[K, V]) add(key K, item sized[V]) {
	c.size -= c.young[key].size
	delete(c.young, key)
	delete(c.old, key)
	if c.young == nil || c.size > 0 && c.size+item.size > c.budget/2 {
		c.young, c.old, c.size = map[K]sized[V]{}, c.young, 0
	}
	c.young[key] = item
	c.size += item.size
}
