package store

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"slices"

	"github.com/retake/retake/internal/run"
)

// stride is the number of bytes between two states of a hash that are kept.
const stride = 16 << 10

// checked is content with the state of its hash after each stride. A request
// starts with most of the one before, and comparing bytes is many times faster
// than hashing them.
type checked struct {
	data   []byte
	states []hash.Cloner
	// chain is as much of its chain as the content needs.
	chain chain
}

// check hashes data, less the strides that it starts with in common with like.
func check(data []byte, like checked) (checked, run.Hash) {
	if len(data) < stride {
		return checked{data: data}, run.Sum(data)
	}
	n, most := 0, min(len(like.states), len(data)/stride)
	for n < most && bytes.Equal(data[n*stride:][:stride], like.data[n*stride:][:stride]) {
		n++
	}
	c := checked{data: data, states: append(make([]hash.Cloner, 0, len(data)/stride), like.states[:n]...)}
	h := sha256.New().(hash.Cloner)
	if n > 0 {
		h = copyState(c.states[n-1])
	}
	for part := range slices.Chunk(data[n*stride:], stride) {
		h.Write(part)
		if len(part) == stride {
			c.states = append(c.states, copyState(h))
		}
	}
	return c, run.Hash(h.Sum(nil))
}

func copyState(h hash.Cloner) hash.Cloner {
	clone, _ := h.Clone() // SHA-256 always can
	return clone
}
