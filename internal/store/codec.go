package store

import (
	"errors"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/retake/retake/internal/delta"
	"github.com/retake/retake/internal/run"
)

// The first byte of packed data says how the rest is held.
const (
	heldPlain byte = 0
	heldZstd  byte = 1
)

// minCompress is the length below which zstd's framing eats what it saves.
const minCompress = 128

// A codec packs and unpacks blobs. It is safe for concurrent use.
type codec struct {
	// workers is how many goroutines one Put compresses with.
	workers int
	encoder func() *zstd.Encoder
	decoder func() *zstd.Decoder
}

func newCodec() *codec {
	workers := min(runtime.GOMAXPROCS(0), 8)
	// The constructors fail only for an option out of range, and these are fixed.
	return &codec{
		workers: workers,
		encoder: sync.OnceValue(func() *zstd.Encoder {
			e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
				zstd.WithAllLitEntropyCompression(true),
				zstd.WithEncoderConcurrency(workers+1)) // one is left for appends
			return e
		}),
		decoder: sync.OnceValue(func() *zstd.Decoder {
			d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*MaxRecord), zstd.WithDecoderConcurrency(workers))
			return d
		}),
	}
}

// whole packs content with no base.
func (c *codec) whole(hash run.Hash, content []byte) Packed {
	return Packed{Hash: hash, Data: c.compress(content)}
}

// against packs content as the delta d from base.
func (c *codec) against(hash, base run.Hash, d *delta.Delta) Packed {
	return Packed{Hash: hash, Base: base, Data: c.compress(d.Append(make([]byte, 0, d.Footprint())))}
}

func (c *codec) compress(b []byte) []byte {
	out := make([]byte, 1, 64+min(len(b), 512+len(b)/2))
	if len(b) >= minCompress {
		out[0] = heldZstd
		if out = c.encoder().EncodeAll(b, out); len(out) <= len(b) {
			return out
		}
	}
	return append(append(out[:0], heldPlain), b...)
}

func (c *codec) expand(data []byte) ([]byte, error) {
	switch {
	case len(data) > 0 && data[0] == heldPlain:
		return data[1:], nil
	case len(data) > 0 && data[0] == heldZstd:
		return c.decoder().DecodeAll(data[1:], nil)
	}
	return nil, errors.New("unknown encoding")
}
