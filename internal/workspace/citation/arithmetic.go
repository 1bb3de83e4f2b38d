package citation

import (
	"math"
	"slices"
	"strings"
)

const (
	// maxOperands bounds the figures that are combined in pairs. With more,
	// nearly any figure could be computed from them.
	maxOperands = 12
	// A figure is a rounding of one that is within roundingError of it, and
	// with a word such as "about", an estimate of one within estimateError.
	roundingError = 0.05
	estimateError = 0.2
)

// arithmetic is what can be computed from the figures that a claim cites.
type arithmetic struct {
	cited   []fact
	results []fact
}

func newArithmetic(claim part) *arithmetic {
	a := &arithmetic{}
	for _, s := range claim.lines.facts {
		if s.isFigure() && !s.ordinal || s.kind == year {
			a.cited = append(a.cited, s)
		}
	}
	// The figures that the claim repeats are the likeliest operands.
	var operands []fact
	for _, f := range claim.facts {
		if f.isFigure() && claim.lines.has(f) {
			operands = append(operands, f)
		}
	}
	for _, s := range a.cited {
		if !s.loose && !slices.ContainsFunc(claim.facts, func(f fact) bool { return f.isFigure() && f.agrees(s) }) {
			operands = append(operands, s)
		}
	}
	a.add(operands)
	operands = slices.Clone(operands[:min(len(operands), maxOperands)])
	a.convert(operands, claim.text+claim.lines.wording)
	for i, x := range operands {
		for _, y := range operands[:i] {
			a.combine(x, y)
		}
	}
	// A claim may bring a count of its own, as in "$9,000 over 6 months",
	// and go on from a result, as in "$18,000 a year, or 10% of their income".
	for _, f := range claim.facts {
		for _, x := range operands {
			if f.kind == number && x.kind != number && !claim.lines.has(f) {
				a.put(x.kind, x.value*f.value, x.value/f.value)
			}
		}
	}
	derived := slices.DeleteFunc(slices.Clone(claim.facts), func(f fact) bool { return !f.isFigure() || claim.lines.has(f) || !a.yields(f) })
	for i, x := range derived[:min(len(derived), maxOperands)] {
		for _, y := range slices.Concat(operands, derived[:i]) {
			a.combine(x, y)
		}
	}
	return a
}

func (a *arithmetic) put(kind factKind, values ...float64) {
	for _, v := range values {
		if v > 0 && !math.IsInf(v, 0) {
			a.results = append(a.results, fact{kind: kind, value: v})
		}
	}
}

// add puts in the sum of each kind of figure.
func (a *arithmetic) add(operands []fact) {
	var sums [year + 1]float64
	for _, x := range operands {
		sums[x.kind] += x.value
	}
	for _, kind := range []factKind{number, money, percent} {
		a.put(kind, sums[kind])
	}
}

// convert puts in each figure for the other periods that words mention, and
// what each percentage leaves.
func (a *arithmetic) convert(operands []fact, words string) {
	factors := []float64{12}
	if strings.Contains(words, "quarter") {
		factors = append(factors, 3, 4)
	}
	if strings.Contains(words, "week") {
		factors = append(factors, 26, 52, 52.0/12)
	}
	if strings.Contains(words, "semi") || strings.Contains(words, " twice ") || strings.Contains(words, " half ") || strings.Contains(words, " doubl") {
		factors = append(factors, 2)
	}
	for _, x := range operands {
		for _, factor := range factors {
			a.put(x.kind, x.value*factor, x.value/factor)
		}
		if x.kind == percent {
			a.put(percent, 100-x.value)
		}
	}
}

// combine puts in what two figures give, as far as their kinds make sense together.
func (a *arithmetic) combine(x, y fact) {
	if x.kind > y.kind {
		x, y = y, x
	}
	low, high := min(x.value, y.value), max(x.value, y.value)
	switch {
	case y.kind == year:
		if x.kind == year {
			a.put(number, high-low)
		}
		return
	case x.kind == y.kind || y.kind == money && y.rivals(x):
		a.put(y.kind, high+low, high-low)
		a.put(number, high/low)
		if y.kind != percent {
			a.put(percent, 100*low/high, 100*high/low, 100*(high-low)/low, 100*(high-low)/high, 100*low/(high+low), 100*high/(high+low))
		}
	case y.kind == percent:
		share := x.value * y.value / 100
		a.put(x.kind, share, x.value+share, x.value-share)
	}
	if x.kind == number {
		a.put(y.kind, y.value*x.value, y.value/x.value)
	}
}

// yields reports whether f is a rounding of a cited figure, or of a result.
func (a *arithmetic) yields(f fact) bool {
	near := func(s fact, tolerance float64) bool {
		fits := f.kind == s.kind || f.kind == money && s.kind == number || f.kind == number && s.kind == money && s.rivals(f)
		off := math.Abs(f.value - s.value)
		return fits && (equal(f.value, s.value) || off <= f.step/2 && off <= tolerance*s.value)
	}
	// There are many results, so that one is often near by chance.
	tolerance := roundingError / 5
	if f.hedge() != exact || f.kind == percent {
		tolerance = roundingError
	}
	if slices.ContainsFunc(a.cited, func(s fact) bool { return equal(f.value, s.value) && (f.kind == s.kind || s.kind == number) }) {
		return false // it is another clause's figure, or in another currency
	}
	return slices.ContainsFunc(a.cited, func(s fact) bool { return near(s, roundingError) }) ||
		slices.ContainsFunc(a.results, func(s fact) bool { return near(s, tolerance) })
}

// plausible reports whether a hedged figure can stand beside its rivals: there
// are none, one is near, or it may be a total of several.
func plausible(f fact, rivals []fact) bool {
	below, how := 0, f.hedge()
	for _, s := range rivals {
		if how == approximate && math.Abs(f.value-s.value) <= estimateError*s.value {
			return true
		}
		if s.value < f.value {
			below++
		}
	}
	return len(rivals) == 0 || how == calculated && below >= 2
}
