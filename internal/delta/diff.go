package delta

// The shortest copy worth making between a target's common start and end.
const (
	// Fine suits short records that differ in a few fields.
	Fine = blockSize
	// Coarse suits long chains. Short repeats are left to compression, since
	// each is one more range to follow to the bottom of the chain.
	Coarse = 96
)

// Diff describes target in terms of base: their common start and end, and
// between those, copies of at least shortest bytes from what base has between them.
func Diff(base, target []byte, shortest int) *Delta {
	prefix, suffix := Edges(base, target)
	return diffBetween(base, target, prefix, suffix, shortest)
}

func diffBetween(base, target []byte, prefix, suffix, shortest int) *Delta {
	var copies []op
	if prefix > 0 {
		copies = append(copies, op{n: prefix, copied: true})
	}
	for _, o := range match(base[prefix:len(base)-suffix], target[prefix:len(target)-suffix], shortest) {
		copies = append(copies, op{o.at + prefix, o.from + prefix, o.n, true})
	}
	if suffix > 0 {
		copies = append(copies, op{len(target) - suffix, len(base) - suffix, suffix, true})
	}
	return assemble(target, copies)
}

// Quote describes target in terms of base, copying only from base[from:to].
func Quote(base []byte, from, to int, target []byte, shortest int) *Delta {
	copies := match(base[from:to], target, shortest)
	for i := range copies {
		copies[i].from += from
	}
	return assemble(target, copies)
}

// Edges returns the lengths of the common start and end of a and b, which do not overlap.
func Edges(a, b []byte) (prefix, suffix int) {
	prefix = commonPrefix(a, b)
	return prefix, commonSuffix(a[prefix:], b[prefix:])
}

// assemble fills the gaps between copies with literals.
func assemble(target []byte, copies []op) *Delta {
	uncopied := len(target)
	for _, o := range copies {
		uncopied -= o.n
	}
	d := &Delta{size: len(target), ops: make([]op, 0, 2*len(copies)+1), literals: make([]byte, 0, uncopied)}
	at := 0
	literal := func(end int) {
		if end > at {
			d.ops = append(d.ops, op{at: at, from: len(d.literals), n: end - at})
			d.literals = append(d.literals, target[at:end]...)
		}
	}
	for _, o := range copies {
		literal(o.at)
		d.ops = append(d.ops, o)
		at = o.at + o.n
	}
	literal(len(target))
	return d
}

// match finds stretches of target that base also holds, in order and without overlap.
func match(base, target []byte, shortest int) []op {
	shortest = max(shortest, blockSize, len(target)/(maxOps/4))
	if len(base) < shortest || len(target) < shortest {
		return nil
	}
	blocks := newIndex(base)
	var copies []op
	covered := 0
	// In repetitive content a copy often comes from the wrong occurrence, and
	// ends early. The right one, once found, grows backwards over those
	// mistakes. The budget keeps that linear.
	budget := 4 * len(target)
	for at := 0; at+blockSize <= len(target); {
		from, ok := blocks.find(target[at:])
		if !ok {
			at += stride(at - covered)
			continue
		}
		ahead := commonPrefix(base[from:], target[at:])
		floor := min(at, max(0, covered-budget))
		behind := commonSuffix(base[:from], target[floor:at])
		o := op{at - behind, from - behind, behind + ahead, true}
		if o.n < shortest {
			at += stride(at - covered)
			continue
		}
		budget = max(0, budget-max(0, covered-o.at))
		copies, covered = supersede(copies, o, shortest), o.at+o.n
		// A block that straddles the end holds the byte that tells occurrences apart.
		at = covered - blockSize + 1
	}
	return copies
}

// stride says how far to step after missed bytes without a match. It grows, so
// that new content is crossed quickly, and is odd, so that it meets every alignment.
func stride(missed int) int { return min(1+2*(max(missed, 0)>>9), 15) }

// supersede appends o, and takes from earlier copies what o covers.
func supersede(copies []op, o op, shortest int) []op {
	for len(copies) > 0 {
		last := &copies[len(copies)-1]
		if last.n = min(last.n, o.at-last.at); last.n >= shortest {
			break
		}
		copies = copies[:len(copies)-1]
	}
	return append(copies, o)
}
