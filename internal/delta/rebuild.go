package delta

import (
	"errors"
	"sort"
)

// A Rebuild makes the target at the end of a chain of deltas by walking the
// chain backwards. At each step it takes what the literals offer and asks the
// next base for the ranges that remain, so every byte is copied once.
type Rebuild struct {
	target      []byte
	gaps, spare []gap
}

// A gap is n bytes at offset at of the target, to come from offset from of the
// base that the walk has reached.
type gap struct{ at, from, n int }

var errShortBase = errors.New("delta reaches past the end of its base")

// Rebuild starts to make d's target.
func (d *Delta) Rebuild() *Rebuild {
	r := &Rebuild{target: make([]byte, d.size)}
	r.fill(d, gap{n: d.size})
	return r
}

// Done reports whether the target needs nothing more from a base.
func (r *Rebuild) Done() bool { return len(r.gaps) == 0 }

// Through takes one step back, where the base is itself the target of d.
func (r *Rebuild) Through(d *Delta) error {
	gaps := r.gaps
	r.gaps, r.spare = r.spare[:0], gaps
	for _, g := range gaps {
		if g.from+g.n > d.size {
			return errShortBase
		}
		r.fill(d, g)
	}
	return nil
}

// Finish takes what remains from base, which may be nil once r is Done, and
// returns the target.
func (r *Rebuild) Finish(base []byte) ([]byte, error) {
	for _, g := range r.gaps {
		if g.from+g.n > len(base) {
			return nil, errShortBase
		}
		copy(r.target[g.at:], base[g.from:g.from+g.n])
	}
	return r.target, nil
}

func (r *Rebuild) fill(d *Delta, g gap) {
	i := sort.Search(len(d.ops), func(i int) bool { return d.ops[i].at > g.from }) - 1
	for ; g.n > 0; i++ {
		o := d.ops[i]
		skip := g.from - o.at
		from, n := o.from+skip, min(g.n, o.n-skip)
		if o.copied {
			r.want(gap{g.at, from, n})
		} else {
			copy(r.target[g.at:], d.literals[from:from+n])
		}
		g = gap{g.at + n, g.from + n, g.n - n}
	}
}

func (r *Rebuild) want(g gap) {
	if len(r.gaps) > 0 {
		if last := &r.gaps[len(r.gaps)-1]; last.at+last.n == g.at && last.from+last.n == g.from {
			last.n += g.n
			return
		}
	}
	r.gaps = append(r.gaps, g)
}
