package search

// A sieve is a Bloom filter of the grams of a folded text: its runs of one, two
// and three bytes. A text lacks whatever has a gram that its sieve lacks.
type sieve []byte

const (
	// With these, about one gram in twenty that a text lacks passes its sieve.
	bitsPerGram   = 6
	probesPerGram = 3
)

// A gram's number is its bytes, read as a big-endian number, plus the base for its length.
const (
	baseOfTwo = 1 << 24
	baseOfOne = baseOfTwo + 1<<16
	gramCount = baseOfOne + 1<<8
)

// probes returns the hashes of a gram, each of which picks one bit of a sieve.
func probes(gram uint32) [probesPerGram]uint32 {
	h := (uint64(gram) + 1) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32) * 0xd6e8feb86659fd93
	h ^= h >> 29
	first, step := uint32(h>>32), uint32(h)
	return [...]uint32{first, first + step, first + 2*step}
}

func (s sieve) bit(probe uint32) (at uint64, mask byte) {
	n := uint64(probe) * uint64(8*len(s)) >> 32
	return n / 8, 1 << (n % 8)
}

// passes reports whether the text may hold all the grams that gave these probes.
func (s sieve) passes(probes []uint32) bool {
	for _, probe := range probes {
		if at, mask := s.bit(probe); s[at]&mask == 0 {
			return false
		}
	}
	return true
}

// probesFor returns the probes that a sieve must pass for its text to hold folded.
func probesFor(folded []byte) (all []uint32) {
	var grams []uint32
	switch len(folded) {
	case 1:
		grams = append(grams, baseOfOne+uint32(folded[0]))
	case 2:
		grams = append(grams, baseOfTwo+uint32(folded[0])<<8+uint32(folded[1]))
	}
	for i := 2; i < len(folded); i++ {
		grams = append(grams, uint32(folded[i-2])<<16+uint32(folded[i-1])<<8+uint32(folded[i]))
	}
	// Each gram's first probe comes before any second, so a rare one is soon met.
	for n := range probesPerGram {
		for _, gram := range grams {
			all = append(all, probes(gram)[n])
		}
	}
	return all
}

// A sifter makes sieves, one at a time.
type sifter struct {
	// met has a bit for each gram, which is set while that is in grams.
	met    [gramCount / 64]uint64
	grams  []uint32
	folded []byte
}

// sift returns the sieve of a passage.
func (f *sifter) sift(text []byte) sieve {
	// With two bytes more, every shorter gram is the start of one of three.
	f.folded = append(fold(f.folded, text), nextStringMark, nextStringMark)
	gram := uint32(f.folded[0])<<8 | uint32(f.folded[1])
	for _, c := range f.folded[2:] {
		if gram = gram&0xffff<<8 | uint32(c); f.meet(gram) && f.meet(baseOfTwo+gram>>8) {
			f.meet(baseOfOne + gram>>16)
		}
	}
	s := make(sieve, 8+len(f.grams)*bitsPerGram/8)
	for _, gram := range f.grams {
		f.met[gram/64] = 0
		for _, probe := range probes(gram) {
			at, mask := s.bit(probe)
			s[at] |= mask
		}
	}
	f.grams = f.grams[:0]
	return s
}

// meet notes a gram, and reports whether it is new.
func (f *sifter) meet(gram uint32) bool {
	word, bit := &f.met[gram/64], uint64(1)<<(gram%64)
	if *word&bit != 0 {
		return false
	}
	*word |= bit
	f.grams = append(f.grams, gram)
	return true
}
