package lookup

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/retake/retake/internal/workspace"
)

// PerFile is how many lines a file gets before every other file has had its own.
const PerFile = 3

// A Hit is a line that matches. Lines count from 1.
type Hit struct {
	Path string
	Line int
}

// A Ranking is the outcome of a search.
type Ranking struct {
	Hits         []Hit // the best first
	Lines, Files int   // all that match, in Hits or not
}

// What a term is worth to a line, in hundredths of its weight. Scores are whole
// numbers, so that every machine finds the same ties.
const (
	inLine     = 100
	inLongLine = 60
	nearby     = 30 // only within reach of the line
	inName     = 25
	inDraft    = 60 // of all that, in what an agent wrote and no person approved

	reach       = 2   // lines
	lengthStep  = 160 // bytes, for each of which a line loses lengthPrice
	lengthPrice = 5
)

// scored is a line and all that orders it.
type scored struct {
	Hit
	tier  int // of bookkeeping files, and of lines beyond PerFile
	score int
	date  string
}

func compare(a, b scored) int {
	if c := cmp.Or(a.tier-b.tier, b.score-a.score); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(b.date, a.date), cmp.Compare(a.Path, b.Path), a.Line-b.Line)
}

// Rank returns the best lines, up to limit, that the query's scanners found. A term
// weighs more the fewer lines have it, as in BM25. Of equal lines, that with the
// later date in its path comes first. The manifest and the agent's log come last.
func (q *Query) Rank(scanners []*Scanner, limit int) Ranking {
	weights := q.weights(scanners)
	var r Ranking
	var best, own []scored
	for _, s := range scanners {
		for _, f := range s.files {
			own = own[:0]
			candidate := scored{Hit: Hit{Path: f.path}, date: dateIn(f.path)}
			if f.path == workspace.Manifest || f.path == workspace.AgentLog {
				candidate.tier = 2
			}
			worth := 100
			if workspace.Within(f.path, workspace.Artifacts) || workspace.Within(f.path, workspace.Candidates) || workspace.Within(f.path, workspace.Rejected) {
				worth = inDraft
			}
			for i, l := range f.lines {
				if q.quoted != 0 && l.terms&q.quoted == 0 {
					continue
				}
				r.Lines++
				candidate.Line, candidate.score = int(l.number), f.score(i, weights)*worth/100
				if len(own) == 0 || len(best) < limit || compare(candidate, best[limit-1]) < 0 {
					own = admit(own, candidate, limit)
				}
			}
			r.Files += min(len(own), 1)
			for i, l := range own {
				if i >= PerFile {
					l.tier++
				}
				best = admit(best, l, limit)
			}
		}
	}
	for _, l := range best {
		r.Hits = append(r.Hits, l.Hit)
	}
	return r
}

// admit puts a line in its place among the best, of which there are at most limit.
func admit(best []scored, l scored, limit int) []scored {
	if len(best) == limit && compare(l, best[limit-1]) > 0 {
		return best
	}
	at, _ := slices.BinarySearchFunc(best, l, compare)
	return slices.Insert(best[:min(len(best), limit-1)], at, l)
}

func (q *Query) weights(scanners []*Scanner) []int {
	weights := make([]int, len(q.terms))
	for i := range weights {
		var lines, holds float64
		for _, s := range scanners {
			lines, holds = lines+float64(s.lines), holds+float64(s.holds[i])
		}
		weights[i] = 1 + int(100*math.Log1p((lines-holds+0.5)/(holds+0.5)))
	}
	return weights
}

func (f *file) score(i int, weights []int) int {
	sum := func(set termSet) (total int) {
		for ; set != 0; set &= set - 1 {
			total += weights[bits.TrailingZeros64(uint64(set))]
		}
		return total
	}
	l := f.lines[i]
	var near termSet
	for _, other := range f.lines[max(0, i-reach):min(len(f.lines), i+reach+1)] {
		if max(other.number-l.number, l.number-other.number) <= reach {
			near |= other.terms
		}
	}
	worth := max(inLongLine, inLine-int(l.size)/lengthStep*lengthPrice)
	return worth*sum(l.terms) + nearby*sum(near&^l.terms) + inName*sum(f.name&^l.terms)
}

// dateIn returns the last date of the form 2025-05-14 in a path, or "".
func dateIn(path string) string {
	const form = "0000-00-00"
next:
	for at := len(path) - len(form); at >= 0; at-- {
		for i := range len(form) {
			if c := path[at+i]; c != form[i] && (form[i] != '0' || !isDigit(c)) {
				continue next
			}
		}
		return path[at : at+len(form)]
	}
	return ""
}
