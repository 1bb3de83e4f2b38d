package store

import (
	"github.com/retake/retake/internal/delta"
	"github.com/retake/retake/internal/run"
)

// A blob is stored whole, though a delta would be smaller, once the chain behind
// it has minChain links and chainRatio times its bytes. So reading any blob takes
// time in proportion to its size, wherever in a run it stands, and the restarts
// add at most 1/chainRatio to the space. A conversation that only grows never has one.
const (
	minChain   = 32
	chainRatio = 8
	// linkBytes is what a link weighs besides its literals.
	linkBytes = 64
)

// leapLength bounds the chain of a conversation that only grows. After so many
// links a request is stored against the one before them, which holds their
// content a second time, though better compressed.
const leapLength = 1024

// written is a blob, with the chain that it was put at the end of.
type written struct {
	run.Blob
	chain chain
}

// A chain measures the deltas that lead from whole content to a blob.
type chain struct{ links, bytes int }

// after returns the chain of the blob that d makes from the end of c.
func (c chain) after(d *delta.Delta) chain {
	return c.plus(chain{1, linkBytes + d.Size() - d.Copied()})
}

func (c chain) plus(other chain) chain { return chain{c.links + other.links, c.bytes + other.bytes} }

// takes reports whether d may be added to the chain.
func (c chain) takes(d *delta.Delta) bool {
	return c.links < minChain || c.bytes < chainRatio*d.Size()
}
