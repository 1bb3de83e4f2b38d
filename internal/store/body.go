package store

import (
	"context"
	"slices"
	"sync"

	"github.com/retake/retake/internal/delta"
	"github.com/retake/retake/internal/run"
)

// Bounds on the earlier requests that a Writer keeps as bases: one for each
// conversation that is under way.
const (
	maxHeads     = 64
	maxHeadBytes = 256 << 20
	// maxInherited is how many of its base's last requests a fork looks through.
	maxInherited = 32
)

// minCopied is the least that a delta must copy to be worth its link in a chain.
const minCopied = 48

// A Body is a request made ready to be stored.
type Body struct {
	hash run.Hash
	data []byte
	// data[newFrom:newTo] spans what the request adds to its base, and so the
	// tool results that it carries.
	newFrom, newTo int
	// continues is the earlier request of the same conversation, if there is one.
	continues run.Hash
	// packed has no Data until the body has been compared with the heads.
	packed Packed
	chain  chain
	// anchor is the last request of its chain that was stored whole or by a leap.
	anchor *written
}

// Hash returns the hash of the request.
func (b *Body) Hash() run.Hash { return b.hash }

// Prepare does the work of storing a request that needs no I/O, so that it can
// overlap the wait for the reply. It is safe to call concurrently with any
// method. It keeps request, which must not change afterwards. A Body that is
// never appended has no effect.
func (w *Writer) Prepare(request []byte) *Body {
	b := &Body{hash: run.Sum(request), data: request}
	// With inherited requests unread, a good base needs I/O, so Append chooses it.
	if heads, inherited := w.heads.get(); len(inherited) == 0 && len(request) <= run.MaxBlob {
		b.pack(w.store.codec, heads)
	}
	return b
}

func (b *Body) pack(c *codec, heads []*Body) {
	base, d := b.compare(heads)
	var from written
	if d != nil {
		from, b.anchor = base.written(), base.anchor
	}
	leaps := d != nil && from.chain.links-b.anchor.chain.links >= leapLength
	if leaps {
		from, d = *b.anchor, delta.Diff(b.anchor.Data, b.data, delta.Coarse)
	}
	if d != nil && from.chain.takes(d) {
		b.packed, b.chain = c.against(b.hash, from.Hash, d), from.chain.after(d)
	} else {
		b.packed, b.chain = c.whole(b.hash, b.data), chain{}
	}
	if leaps || b.chain.links == 0 {
		b.anchor = new(b.written())
	}
	b.packed.Tree = isTree(b.data)
}

func (b *Body) written() written { return written{run.Blob{Hash: b.hash, Data: b.data}, b.chain} }

// compare finds b's place among heads, and returns a delta if one pays.
func (b *Body) compare(heads []*Body) (*Body, *delta.Delta) {
	b.newFrom, b.newTo = 0, len(b.data)
	if len(heads) == 0 {
		return nil, nil
	}
	bases := make([][]byte, len(heads))
	for i, h := range heads {
		bases[i] = h.data
	}
	nearest, d := delta.Nearest(bases, b.data)
	base := heads[nearest]
	if d.Copied() < minCopied {
		return nil, nil
	}
	prefix, suffix := delta.Edges(base.data, b.data)
	if prefix+suffix < len(b.data) {
		b.newFrom, b.newTo = prefix, len(b.data)-suffix
	}
	// Conversations share a system prompt and tools, so only the rest of the
	// base tells whether b continues it.
	if rest := len(base.data) - prefix - suffix; len(base.data)-d.Copied() <= delta.Coarse+rest/8 {
		b.continues = base.hash
	}
	return base, d
}

// heads holds the latest stored request of each conversation. Its slices are
// replaced and never changed, so they may be read without the lock.
type heads struct {
	mu sync.Mutex
	// bodies has the most recent first.
	bodies []*Body
	// inherited names requests that came only as hashes, the most recent last.
	inherited []run.Hash
}

func (h *heads) get() ([]*Body, []run.Hash) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.bodies, h.inherited
}

func (h *heads) set(bodies []*Body, inherited []run.Hash) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bodies, h.inherited = bodies, inherited
}

// admit makes a stored body the head of its conversation.
func (h *heads) admit(b *Body) {
	old, inherited := h.get()
	bodies, size := append(make([]*Body, 0, len(old)+1), b), len(b.data)
	for _, o := range old {
		if o.hash != b.hash && o.hash != b.continues && len(bodies) < maxHeads && size+len(o.data) <= maxHeadBytes {
			bodies, size = append(bodies, o), size+len(o.data)
		}
	}
	h.set(bodies, inherited)
}

// inherit notes a stored request that the next one may resemble.
func (h *heads) inherit(hash run.Hash) {
	bodies, inherited := h.get()
	if !slices.ContainsFunc(bodies, func(b *Body) bool { return b.hash == hash }) {
		h.set(bodies, slices.Concat(inherited[max(0, len(inherited)+1-maxInherited):], []run.Hash{hash}))
	}
}

// load turns inherited requests into heads. One that cannot be read is passed
// over, which costs space and nothing else.
func (h *heads) load(ctx context.Context, r *Reader) []*Body {
	bodies, inherited := h.get()
	for _, hash := range inherited {
		if c, err := r.read(ctx, hash); err == nil {
			b := &Body{hash: hash, data: c.data, chain: c.chain}
			b.anchor = new(b.written())
			b.compare(bodies)
			h.admit(b)
			bodies, _ = h.get()
		}
	}
	h.set(bodies, nil)
	return bodies
}
