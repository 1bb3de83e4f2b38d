package delta

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

const blockSize = 16

// An index finds the aligned blocks of a string by their content.
type index struct {
	data  []byte
	slots []uint32 // a block's number, counted from 1
	shift int
}

func newIndex(data []byte) index {
	blocks := len(data) / blockSize
	// A sparse table misses predictably, so it is faster while it fits in the cache.
	width := bits.Len(uint(blocks)) + 1
	width = max(width, min(width+3, 12))
	x := index{data, make([]uint32, 1<<width), 64 - width}
	for i := blocks; i > 0; i-- { // backwards, so that the first occurrence stays
		x.slots[x.slot(data[(i-1)*blockSize:])] = uint32(i)
	}
	return x
}

func (x index) slot(b []byte) uint64 {
	lo, hi := binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])
	return (lo*0x9e3779b97f4a7c15 + bits.RotateLeft64(hi, 29)) * 0xc2b2ae3d27d4eb4f >> x.shift
}

// find returns the offset of a block equal to the start of b.
func (x index) find(b []byte) (int, bool) {
	at := (int(x.slots[x.slot(b)]) - 1) * blockSize
	return at, at >= 0 && [blockSize]byte(x.data[at:]) == [blockSize]byte(b)
}

// Long stretches are compared a chunk at a time, which bytes.Equal does with
// vector instructions.
const chunk = 512

func commonPrefix(a, b []byte) int {
	i, n := 0, min(len(a), len(b))
	for i+chunk <= n && bytes.Equal(a[i:i+chunk], b[i:i+chunk]) {
		i += chunk
	}
	for i+8 <= n && [8]byte(a[i:]) == [8]byte(b[i:]) {
		i += 8
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

func commonSuffix(a, b []byte) int {
	n := min(len(a), len(b))
	a, b = a[len(a)-n:], b[len(b)-n:]
	i := n
	for i >= chunk && bytes.Equal(a[i-chunk:i], b[i-chunk:i]) {
		i -= chunk
	}
	for i >= 8 && [8]byte(a[i-8:]) == [8]byte(b[i-8:]) {
		i -= 8
	}
	for i > 0 && a[i-1] == b[i-1] {
		i--
	}
	return n - i
}
