package store

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/retake/retake/internal/delta"
	"github.com/retake/retake/internal/run"
)

// The first byte of packed data says what was done to the rest: shorthand
// first, then zstd.
const (
	flagZstd      byte = 1
	flagShorthand byte = 2
)

const (
	// minCompress is the length below which zstd saves too little for its time.
	minCompress = 512
	// maxShorthand is the length above which zstd finds the same repeats itself.
	maxShorthand = 8 << 10
)

// A codec packs and unpacks blobs. It is safe for concurrent use.
type codec struct {
	// encoders hands a goroutine the one it used last, whose tables are still
	// in the processor's cache.
	encoders  sync.Pool
	decoder   func() *zstd.Decoder
	shorthand func() *shorthand
}

func newCodec() *codec {
	// The constructors fail only for an option out of range, and these are fixed.
	return &codec{
		encoders: sync.Pool{New: func() any {
			e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
				zstd.WithAllLitEntropyCompression(true), zstd.WithEncoderConcurrency(1))
			return e
		}},
		decoder: sync.OnceValue(func() *zstd.Decoder {
			d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*MaxRecord))
			return d
		}),
		shorthand: sync.OnceValue(newShorthand),
	}
}

// whole packs content with no base.
func (c *codec) whole(hash run.Hash, content []byte) Packed {
	return Packed{Hash: hash, Data: c.compress(0, content)}
}

// against packs content as the delta d from base.
func (c *codec) against(hash, base run.Hash, d *delta.Delta) Packed {
	var flags byte
	data := d.Append(make([]byte, 0, d.Footprint()))
	if len(data) <= maxShorthand {
		if short := c.shorthand().write(make([]byte, 0, len(data)), data); len(short) < len(data) {
			flags, data = flagShorthand, short
		}
	}
	return Packed{Hash: hash, Base: base, Data: c.compress(flags, data)}
}

func (c *codec) compress(flags byte, b []byte) []byte {
	out := make([]byte, 1, 1+min(len(b), minCompress+len(b)/2))
	if len(b) >= minCompress {
		encoder := c.encoders.Get().(*zstd.Encoder)
		defer c.encoders.Put(encoder)
		out[0] = flags | flagZstd
		if out = encoder.EncodeAll(b, out); len(out) <= len(b) {
			return out
		}
	}
	return append(append(out[:0], flags), b...)
}

func (c *codec) expand(packed []byte) (data []byte, err error) {
	if len(packed) == 0 || packed[0]&^(flagZstd|flagShorthand) != 0 {
		return nil, errors.New("unknown encoding")
	}
	flags, data := packed[0], packed[1:]
	if flags&flagZstd != 0 {
		if data, err = c.decoder().DecodeAll(data, nil); err != nil {
			return nil, err
		}
	}
	if flags&flagShorthand != 0 {
		return c.shorthand().read(data)
	}
	return data, nil
}
