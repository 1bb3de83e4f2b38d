package diff

import (
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A gap is a stretch in which two sequences differ: a[a0:a1] stands against
// b[b0:b1]. One side may be empty.
type gap struct{ a0, a1, b0, b1 int }

const (
	// searchDepth is the number of edits up to which package lcs finds the
	// fewest. Past it, lcs settles both ends and leaves the middle as one gap.
	searchDepth = 100
	// searchCost is roughly what such a search costs, in items visited.
	searchCost = searchDepth * searchDepth / 2
	// One comparison visits each item workPerItem times, plus workFloor items.
	// What is unsettled by then stays a gap: correct, but coarse.
	workPerItem = 4
	workFloor   = 4 << 20
)

// gaps returns, in order, where a and b differ. What lies between the gaps is
// equal item by item. Time and space are close to linear.
func gaps(a, b []string) []gap {
	// Only what the shorter has can match, so all else in the longer is one symbol.
	shorter := a
	if len(b) < len(a) {
		shorter = b
	}
	symbols := make(map[string]rune)
	for _, item := range shorter {
		if symbols[item] == 0 {
			symbols[item] = rune(len(symbols) + 1)
		}
	}
	number := func(items []string) []rune {
		out := make([]rune, len(items))
		for i, item := range items {
			out[i] = symbols[item]
		}
		return out
	}
	s := search{a: number(a), b: number(b), work: workFloor + workPerItem*(len(a)+len(b))}
	s.narrow(gap{0, len(a), 0, len(b)})
	return s.found
}

type search struct {
	a, b  []rune
	work  int
	found []gap
}

// narrow adds the parts of g that differ to s.found.
func (s *search) narrow(g gap) {
	for g.a0 < g.a1 && g.b0 < g.b1 && s.a[g.a0] == s.b[g.b0] {
		g.a0, g.b0 = g.a0+1, g.b0+1
	}
	for g.a0 < g.a1 && g.b0 < g.b1 && s.a[g.a1-1] == s.b[g.b1-1] {
		g.a1, g.b1 = g.a1-1, g.b1-1
	}
	a, b := s.a[g.a0:g.a1], s.b[g.b0:g.b1]
	if len(a) == 0 || len(b) == 0 || s.work <= 0 {
		s.add(g)
		return
	}
	size := len(a) + len(b)
	s.work -= size + min(size*size, searchCost)

	var parts []gap
	edits := 0
	for _, d := range lcs.DiffRunes(a, b) {
		parts = append(parts, gap{d.Start, d.End, d.ReplStart, d.ReplEnd})
		edits += d.End - d.Start + d.ReplEnd - d.ReplStart
	}
	settled := edits <= searchDepth
	if !settled {
		if between := betweenAnchors(a, b); between != nil {
			parts = between
		} else {
			settled = edits == size
		}
	}
	for _, p := range parts {
		p = gap{g.a0 + p.a0, g.a0 + p.a1, g.b0 + p.b0, g.b0 + p.b1}
		if settled {
			s.add(p)
		} else {
			s.narrow(p)
		}
	}
}

func (s *search) add(g gap) {
	switch last := len(s.found) - 1; {
	case g.a0 == g.a1 && g.b0 == g.b1:
	case last >= 0 && s.found[last].a1 == g.a0 && s.found[last].b1 == g.b0:
		s.found[last].a1, s.found[last].b1 = g.a1, g.b1
	default:
		s.found = append(s.found, g)
	}
}

// betweenAnchors matches the items that stand equally often on both sides, each
// with the same occurrence on the other, keeps the longest chain of matches that
// do not cross, and returns the stretches between them; nil if there is none.
// This is patience diff, widened to items that repeat.
func betweenAnchors(a, b []rune) []gap {
	places := make(map[rune][]int)
	for j, s := range b {
		places[s] = append(places[s], j)
	}
	counts := make(map[rune]int)
	for _, s := range a {
		counts[s]++
	}
	type anchor struct{ i, j, previous int }
	var anchors []anchor
	var ends []int // ends[n] is the anchor that ends the best chain of n+1
	seen := make(map[rune]int)
	for i, s := range a {
		if counts[s] != len(places[s]) {
			continue
		}
		next := anchor{i, places[s][seen[s]], -1}
		seen[s]++
		n, _ := slices.BinarySearchFunc(ends, next.j, func(end, j int) int { return anchors[end].j - j })
		if n > 0 {
			next.previous = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, 0)
		}
		ends[n] = len(anchors)
		anchors = append(anchors, next)
	}
	if len(ends) == 0 {
		return nil
	}
	var between []gap
	i, j := len(a), len(b)
	for at := ends[len(ends)-1]; at >= 0; at = anchors[at].previous {
		between = append(between, gap{anchors[at].i + 1, i, anchors[at].j + 1, j})
		i, j = anchors[at].i, anchors[at].j
	}
	between = append(between, gap{0, i, 0, j})
	slices.Reverse(between)
	return between
}

// pair calls visit for every item of a and b, in order: with both where two
// match, and otherwise with the zero T for the side that has none. Items match
// if the first key is equal; between those matches the second key decides, and
// so on. An empty key matches nothing.
func pair[T any](a, b []T, keys []func(T) string, visit func(x, y T)) {
	if len(keys) == 0 || len(a) == 0 || len(b) == 0 {
		var none T
		for _, x := range a {
			visit(x, none)
		}
		for _, y := range b {
			visit(none, y)
		}
		return
	}
	// Leaving out what cannot match keeps the search shallow.
	placesA, keysA := keyed(a, b, keys[0])
	placesB, keysB := keyed(b, a, keys[0])
	var doneA, doneB, i, j int
	for _, g := range append(gaps(keysA, keysB), gap{a0: len(keysA)}) {
		for ; i < g.a0; i, j = i+1, j+1 {
			x, y := placesA[i], placesB[j]
			pair(a[doneA:x], b[doneB:y], keys[1:], visit)
			visit(a[x], b[y])
			doneA, doneB = x+1, y+1
		}
		i, j = g.a1, g.b1
	}
	pair(a[doneA:], b[doneB:], keys[1:], visit)
}

// keyed returns the places and keys of those items whose key one of others has.
func keyed[T any](items, others []T, key func(T) string) (places []int, keys []string) {
	present := make(map[string]bool, len(others))
	for _, o := range others {
		present[key(o)] = true
	}
	for i, item := range items {
		if k := key(item); k != "" && present[k] {
			places, keys = append(places, i), append(keys, k)
		}
	}
	return places, keys
}
