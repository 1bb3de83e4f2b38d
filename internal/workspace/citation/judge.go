package citation

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

type verdict struct {
	status Status
	reason string
}

// longestLeadIn is the most words in a phrase that only says where what follows is from.
const longestLeadIn = 6

// A part is a clause with what it states and what its citations hold.
type part struct {
	text       string
	facts      []fact
	passages   []passage
	incomplete bool // one of its citations leads nowhere
	trailing   bool // it follows its citations, which may not be meant for it
	bond       bond
	lines      evidence
}

// judge returns a verdict on each part of a claim. The last one's covers the tail too.
func judge(parts []part, tail part) []verdict {
	var whole part
	var texts, wordings []string
	for i := range parts {
		p := &parts[i]
		p.gather()
		whole.facts = append(whole.facts, p.facts...)
		whole.lines.facts = append(whole.lines.facts, p.lines.facts...)
		texts, wordings = append(texts, p.text), append(wordings, p.lines.wording)
		for _, cited := range p.passages {
			if !slices.ContainsFunc(whole.passages, func(q passage) bool { return q.source == cited.source }) {
				whole.passages = append(whole.passages, cited)
			}
		}
	}
	whole.facts = append(whole.facts, tail.facts...)
	whole.text, whole.lines.wording = wording(strings.Join(texts, " ")+" "+tail.text), strings.Join(wordings, "")
	j := judgement{whole: whole, sums: sync.OnceValue(func() *arithmetic { return newArithmetic(whole) })}

	verdicts := make([]verdict, len(parts))
	for i, p := range parts {
		var found []verdict
		for _, f := range p.facts {
			found = append(found, j.weigh(f, p))
		}
		if i == len(parts)-1 {
			// "According to the notes [source: …], …" cites for what follows.
			p.trailing = len(p.facts) > 0 || len(strings.Fields(p.text)) > longestLeadIn
			p.facts = slices.Concat(p.facts, tail.facts)
			for _, f := range tail.facts {
				found = append(found, j.weigh(f, p))
			}
		}
		verdicts[i] = worst(found)
	}
	return verdicts
}

// judgeEntry returns the verdict on an entry in a list of sources. It may only
// describe its file, so an amount that the lines lack is not held to be wrong.
func judgeEntry(p part, amounts []fact) verdict {
	p.gather()
	var found []verdict
	for _, f := range amounts {
		if !p.lines.has(f) {
			found = append(found, verdict{Unconfirmed, f.name() + " is not in the cited lines"})
		}
	}
	return worst(found)
}

// name is how a reason refers to f.
func (f fact) name() string { return shorten(strings.Join(strings.Fields(f.text), " "), 60) }

// gather reads the part's passages, in the order of their files' lines.
func (p *part) gather() {
	slices.SortFunc(p.passages, func(a, b passage) int { return cmp.Or(cmp.Compare(a.path, b.path), a.from-b.from) })
	var words strings.Builder
	for _, cited := range slices.Compact(slices.Clone(p.passages)) {
		e := cited.read(cited.text())
		p.lines.facts = append(p.lines.facts, e.facts...)
		words.WriteString(strings.TrimSuffix(e.wording, " "))
	}
	p.lines.wording = words.String() + " "
	p.passages = slices.CompactFunc(p.passages, func(a, b passage) bool { return a.source == b.source })
}

// worst returns the gravest status, with the first few reasons for it.
func worst(verdicts []verdict) verdict {
	const mostReasons = 3
	for _, status := range []Status{Mismatch, Unconfirmed} {
		var reasons []string
		for _, v := range verdicts {
			if v.status == status && len(reasons) < mostReasons && !slices.Contains(reasons, v.reason) {
				reasons = append(reasons, v.reason)
			}
		}
		if reasons == nil {
			continue
		}
		if status == Mismatch {
			reasons = append(reasons, "correct the claim, or cite the lines that say so")
		}
		return verdict{status, strings.Join(reasons, "; ")}
	}
	return verdict{status: OK}
}

// graver returns b if its status is graver than a's, and otherwise a.
func graver(a, b verdict) verdict {
	if a.status == OK || a.status == Unconfirmed && b.status == Mismatch {
		return b
	}
	return a
}

// A judgement is what is known of a whole claim while its facts are weighed.
type judgement struct {
	whole part
	sums  func() *arithmetic
}

// largestCount is the largest number that people spell out, or count for themselves, without remark.
const largestCount = 20

// weigh returns the verdict on one fact of the part p.
func (j judgement) weigh(f fact, p part) verdict {
	name := f.name()
	unconfirmed := func(why string) verdict { return verdict{Unconfirmed, name + " " + why} }
	if p.lines.has(f) {
		alike := func(s fact) bool { return s.spelled == f.spelled && f.agrees(s) }
		if f.kind != quotation && f.value > largestCount && !slices.ContainsFunc(p.lines.facts, alike) {
			return unconfirmed("is spelled out on one side and in digits on the other")
		}
		if other := p.otherPeriod(f); other != "" {
			return unconfirmed("is for a " + other + " in the cited lines, not for a " + f.period())
		}
		if p.strayYear(f) {
			return unconfirmed("is in another year than the cited file, and the lines give none")
		}
		return verdict{status: OK}
	}
	rivals := p.rivals(f)
	line := p.elsewhere(f)
	count := f.kind == number && f.value <= largestCount
	switch {
	case j.whole.headed(f),
		j.whole.lines.has(f) && j.excused(f, p, rivals),
		rivals == nil && f.loose && (line > 0 || count),
		count && f.spelled && (rivals == nil || f.value == 1):
		return verdict{status: OK}
	case f.kind == month:
		return unconfirmed("is not in the cited lines")
	case f.spelled:
		return unconfirmed("is spelled out, and not in the cited lines")
	case p.incomplete:
		return unconfirmed("is not in these lines, and another of the claim's citations is broken")
	case f.isFigure() && j.sums().yields(f):
		return unconfirmed("is not in the cited lines, but can be computed or rounded from them")
	case f.isFigure() && f.hedge() != exact && plausible(f, rivals):
		return unconfirmed("is an estimate or a total that is not in the cited lines")
	case count && !slices.ContainsFunc(rivals, f.sameSubject):
		return unconfirmed("is not in the cited lines")
	case !p.binds(f, rivals):
		return unconfirmed("is not in the cited lines, and has no citation of its own")
	case rivals != nil:
	case (f.kind == day || f.kind == year) && (line > 0 || p.implies(f)):
		return unconfirmed("is not in the cited lines, but may follow from them or their file")
	case f.loose, f.kind == clock, p.trailing:
		return unconfirmed("is not in the cited lines")
	}
	reason := name + " is not in the cited lines"
	if rivals != nil {
		reason += ", which have " + rivals[0].name()
	}
	if line > 0 && len(p.passages) == 1 && f.kind != day {
		reason += fmt.Sprintf(" (line %d has %s)", line, name)
	}
	return verdict{Mismatch, reason}
}

// rivals returns what the part's lines have in f's place: things of its kind,
// unless the part has already drawn on one of them.
func (p part) rivals(f fact) []fact {
	var rivals []fact
	for _, s := range p.lines.facts {
		if !f.rivals(s) {
			continue
		}
		if slices.ContainsFunc(p.facts, func(g fact) bool { return g.kind != quotation && g.kind != month && g.agrees(s) }) {
			return nil
		}
		rivals = append(rivals, s)
	}
	return rivals
}

// excused reports whether f may rest on another clause's citation. It may not
// if p's own lines say otherwise, or if they support nothing that p states
// and the other clause has cited f for itself.
func (j judgement) excused(f fact, p part, rivals []fact) bool {
	supported := slices.ContainsFunc(p.facts, p.lines.has)
	if rivals != nil {
		return supported && f.kind == day // lines often have a date in passing
	}
	times := func(facts []fact) (n int) {
		for _, g := range facts {
			if g.text == f.text {
				n++
			}
		}
		return n
	}
	return supported || !f.isFigure() || times(j.whole.facts) == times(p.facts)
}

// headed reports whether f is the date or title of one of the cited files.
func (p part) headed(f fact) bool {
	return (!f.isFigure() || f.ordinal) && slices.ContainsFunc(p.passages, func(c passage) bool { return c.heading().has(f) })
}

// elsewhere returns a line on which one of the cited files has f, or 0.
func (p part) elsewhere(f fact) int {
	for _, cited := range p.passages {
		if f.kind != quotation && cited.index()[f.key()] > 0 {
			return cited.index()[f.key()]
		}
	}
	return 0
}

var relativeTime = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(` (?:tomorrow|yesterday|(?:next|last|this|end of(?: the)?) (?:week|month|quarter|year|spring|summer|fall|autumn|winter)|` +
		`(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:in|within) \w+ (?:day|week|month|year)s?|ago) `)
})

// implies reports whether the lines give a date in a way from which f may have
// been worked out: "next Friday", "the 24th", or for a month, its bare name.
func (p part) implies(f fact) bool {
	return relativeTime().MatchString(p.lines.wording) || slices.ContainsFunc(f.dates, func(d date) bool {
		name := strings.ToLower(time.Month(d.month).String())
		return (d.day == 0 || d.day == 1) && strings.Contains(p.lines.wording, " "+name+" ") ||
			slices.ContainsFunc(p.lines.facts, func(s fact) bool { return s.ordinal && s.value == float64(d.day) })
	})
}
