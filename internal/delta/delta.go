// Package delta describes one byte string as copies from another, its base,
// with literals between them. It finds such descriptions in linear time, and
// rebuilds a string at the end of a chain of them without rebuilding the rest.
package delta

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A Delta says how to make a target from a base. It does not change once made.
type Delta struct {
	size     int
	ops      []op
	literals []byte
}

// An op fills n bytes of the target, starting at at, from offset from of the
// base if copied is set and of the literals if not. Ops are in order, and
// together cover the target.
type op struct {
	at, from, n int
	copied      bool
}

var errMalformed = errors.New("malformed delta")

// Size returns the length of the target.
func (d *Delta) Size() int { return d.size }

// Copied returns how many bytes of the target come from the base.
func (d *Delta) Copied() int { return d.size - len(d.literals) }

// Footprint estimates the bytes of memory that d holds.
func (d *Delta) Footprint() int { return len(d.literals) + 32*len(d.ops) }

// Append adds d's encoding to b: the number of ops, the ops, then the literals.
// An op is its length doubled, plus one if it is a copy; a copy is followed by
// its signed distance from the end of the copy before it. All are varints.
func (d *Delta) Append(b []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(d.ops)))
	end := 0
	for _, o := range d.ops {
		if !o.copied {
			b = binary.AppendUvarint(b, uint64(o.n)<<1)
			continue
		}
		b = binary.AppendUvarint(b, uint64(o.n)<<1|1)
		b = binary.AppendVarint(b, int64(o.from-end))
		end = o.from + o.n
	}
	return append(b, d.literals...)
}

// maxOps bounds the memory that parsing takes. Diff stays below it for targets
// of up to 512 MiB.
const maxOps = 1 << 23

// Parse reads what Append wrote, and keeps a reference to data. It refuses a
// delta whose target or base would be longer than limit.
func Parse(data []byte, limit int) (*Delta, error) {
	count, w := binary.Uvarint(data)
	if w <= 0 || count > uint64(min(len(data), maxOps)) {
		return nil, errMalformed
	}
	data = data[w:]
	d := &Delta{ops: make([]op, count)}
	literals, end := 0, 0
	for i := range d.ops {
		head, w := binary.Uvarint(data)
		if w <= 0 || head>>1 == 0 {
			return nil, errMalformed
		}
		if head>>1 > uint64(limit-d.size) {
			return nil, fmt.Errorf("delta expands to more than %d bytes", limit)
		}
		data = data[w:]
		o := op{at: d.size, from: literals, n: int(head >> 1), copied: head&1 == 1}
		if o.copied {
			jump, w := binary.Varint(data)
			if w <= 0 || jump < int64(-end) || jump > int64(limit-o.n-end) {
				return nil, errMalformed
			}
			data = data[w:]
			o.from = end + int(jump)
			end = o.from + o.n
		} else {
			literals += o.n
		}
		d.ops[i] = o
		d.size += o.n
	}
	if literals != len(data) {
		return nil, errMalformed
	}
	d.literals = data
	return d, nil
}

// Start returns up to n of the target's first bytes: as many as follow from
// base, which may be only the start of the base.
func (d *Delta) Start(base []byte, n int) []byte {
	start := make([]byte, 0, min(n, d.size))
	for _, o := range d.ops {
		from := d.literals
		if o.copied {
			from = base
		}
		from = from[min(o.from, len(from)):]
		taken := min(o.n, len(from), n-len(start))
		if start = append(start, from[:taken]...); taken < o.n {
			break
		}
	}
	return start
}

// Apply returns the target that d makes from base.
func (d *Delta) Apply(base []byte) ([]byte, error) {
	return d.Rebuild().Finish(base)
}
