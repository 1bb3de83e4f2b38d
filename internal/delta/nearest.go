package delta

// Nearest returns the index of the base that shares most with target, the
// earliest of equals, or -1 if there are no bases.
func Nearest(bases [][]byte, target []byte) int {
	if len(bases) <= 1 {
		return len(bases) - 1
	}
	best, most := 0, 0
	for i, base := range bases {
		if len(base) <= most {
			continue
		}
		if prefix, suffix := Edges(base, target); prefix+suffix > most {
			best, most = i, prefix+suffix
		}
	}
	if len(target)-most <= len(target)/32 { // target merely extends it
		return best
	}
	blocks := newIndex(target)
	for i, base := range bases {
		if len(base) <= most {
			continue
		}
		prefix, suffix := Edges(base, target)
		if n := prefix + suffix + blocks.estimate(base[prefix:len(base)-suffix]); n > most {
			best, most = i, n
		}
	}
	return best
}

// estimate says from evenly spaced samples how many bytes of b the indexed string holds.
func (x index) estimate(b []byte) int {
	const samples, sampleSize = 128, Coarse + 2*blockSize
	step := max(sampleSize, len(b)/samples)
	shared := 0
	for at := 0; at+sampleSize <= len(b); at += step {
		if x.holds(b[at : at+sampleSize]) {
			shared += min(step, len(b)-at)
		}
	}
	return shared
}

// holds tries each alignment twice, as a block may have lost its slot to another.
func (x index) holds(sample []byte) bool {
	for i := range 2 * blockSize {
		if at, ok := x.find(sample[i:]); ok && commonPrefix(x.data[at:], sample[i:]) >= Coarse {
			return true
		}
	}
	return false
}
