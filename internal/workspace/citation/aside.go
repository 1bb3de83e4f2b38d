package citation

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// An aside is text outside a claim's own sentence for which its citations stand too.
type aside struct {
	text string
	bond bond
}

// A bond is how surely citations are meant for a text.
type bond int

const (
	certain  bond = iota
	likely        // only an amount or rate that the lines contradict is a mismatch
	possible      // nothing is a mismatch
	remote        // nothing is a mismatch, and only amounts and rates are compared
)

type asidePatterns struct{ label, footnote, footnotes, callout, attribution, firstPerson *regexp.Regexp }

const footnoteMark = `\[(?:\^[\w-]{1,40}|\d{1,3})\]`

var asideSyntax = sync.OnceValue(func() asidePatterns {
	return asidePatterns{
		label:       regexp.MustCompile(`^ (?:(?:(?:source|citation|reference|ref)(s?)|evidence|see(?: also)?) )?$`),
		footnote:    regexp.MustCompile(footnoteMark),
		footnotes:   regexp.MustCompile(`(?:` + footnoteMark + `[ ,]*)+`),
		callout:     regexp.MustCompile(`(?i)^[^\pL]*(?:\[!|(?:note|warning|caution|tip|important|summary|bottom line)[*_]*:)`),
		attribution: regexp.MustCompile(`(?:[—–]|\s--?\s)\s*[*_]*\p{Lu}[^—–]{0,60}$|\([^()]*\)?[\s.]*$`),
		firstPerson: regexp.MustCompile(` (?:i|im|ive|ill|me|my|we|weve|our) `),
	}
})

// A stretch is a block with its prose, cut into what may each be a claim.
type stretch struct {
	block

	written  string // with an anchor for each of the brackets
	parts    []string
	brackets [][]Citation
}

// isLabel reports whether prose has citations, and no words but a label such as "Source".
func isLabel(prose string) bool {
	return strings.Contains(prose, anchor) && asideSyntax().label.MatchString(wording(prose))
}

// lend gives the claim an aside. Citations that have no claim of their own show it as theirs.
func (c *claim) lend(text string, b bond) {
	if !hasWords(text) {
		return
	}
	c.asides = append(c.asides, aside{text, b})
	if own := c.clauses[0].cited[0].Claim; b != remote && asideSyntax().label.MatchString(wording(own)) {
		text = shorten(strings.Join(strings.Fields(text), " "), maxClaim)
		for _, part := range c.clauses {
			for i := range part.cited {
				part.cited[i].Claim = text
			}
		}
	}
}

// attach gives the claims of each stretch the uncited text for which they stand.
func attach(all []stretch, claims [][]claim) {
	notes := footnoted(all)
	for i, s := range all {
		if len(claims[i]) == 0 {
			continue
		}
		first, final := &claims[i][0], &claims[i][len(claims[i])-1]
		if a, ok := notes[s.footnote]; ok {
			if delete(notes, s.footnote); len(claims[i]) > 1 {
				a.bond = possible
			}
			first.lend(a.text, a.bond)
			continue
		}
		first.lend(above(all, i))
		if !s.listsFiles {
			s.attachSentences(claims[i])
			final.lend(below(all, i))
		}
	}
}

// attachSentences gives the stretch's claims the uncited sentences before them.
func (s stretch) attachSentences(claims []claim) {
	from, next := 0, 0
	for i, part := range s.parts {
		if !strings.Contains(part, anchor) {
			continue
		}
		c, earlier := &claims[next], s.parts[from:i]
		if s.quoted && s.kind == paragraph {
			c.lend(blockQuotation(append(slices.Clone(earlier), c.clauses[0].text)))
		}
		if isLabel(part) && len(earlier) > 0 {
			c.lend(strings.Join(earlier, ""), likely)
		} else if len(claims) == 1 {
			c.lend(strings.Join(earlier, ""), remote)
		}
		from, next = i+1, next+1
	}
}

// blockQuotation returns the sentences of a block quotation in quotation marks,
// less its speaker. Only speech is surely quoted, and not just set apart.
func blockQuotation(said []string) (string, bond) {
	syntax, b := asideSyntax(), certain
	if text := strings.Join(said, ""); syntax.callout.MatchString(text) || strings.ContainsAny(text, `"“”«`) {
		return "", b
	}
	if n := len(said) - 1; n > 0 && !strings.ContainsAny(last(strings.TrimSpace(said[n]), 2), ".!?") {
		b = possible // it may end with its speaker's name
	}
	text := syntax.attribution.ReplaceAllString(strings.Join(said, " … "), "")
	label := sentenceSyntax().label.FindString(text)
	if label != "" || !syntax.firstPerson.MatchString(wording(text)) {
		b = possible
	}
	return `"` + strings.Trim(strings.ReplaceAll(text[len(label):], "\n>", "\n"), " \r\n>…") + `"`, b
}

// above returns what all[at] is the source of, if it is a label or an
// attribution: its parent item, or the uncited list, table or paragraph before it.
func above(all []stretch, at int) (string, bond) {
	s := all[at]
	if at == 0 || s.kind == heading || s.kind == row {
		return "", possible
	}
	uncited := func(t stretch) bool { return t.brackets == nil && t.kind != heading && !t.listsFiles }
	previous, label := all[at-1], asideSyntax().label.FindStringSubmatch(wording(s.written))
	signed := strings.ContainsRune("—–", firstRune(s.written))
	switch {
	case !uncited(previous):
		return "", possible
	case previous.quoted && previous.kind == paragraph && (label != nil || signed):
		if text, b := blockQuotation(previous.parts); text != "" {
			return text, b
		}
	}
	if label == nil || s.kind == paragraph && (!hasWords(s.written) || s.apart && label[1] != "") {
		return "", possible // it has its claim, or lists the whole text's sources
	}
	from := at - 1
	for from > 0 && all[from].kind != paragraph && all[from].indent >= s.indent && all[from-1].kind == previous.kind && uncited(all[from-1]) {
		from--
	}
	nested := previous.kind == item && all[from].indent < s.indent
	repeated := at+1 < len(all) && isLabel(all[at+1].written)
	if repeated || !nested && (s.apart || previous.kind != s.kind) {
		return joinProse(all[from:at]), possible
	}
	return joinProse(all[from:at]), likely
}

// below returns the uncited items or rows of the list or table that all[at] introduces with a colon.
func below(all []stretch, at int) (string, bond) {
	s := all[at]
	intro := s.parts[len(s.parts)-1]
	if !strings.Contains(intro, anchor) || !strings.HasSuffix(strings.TrimRight(intro, anchor+" \t\r\n*_()"), ":") {
		return "", possible
	}
	var listed []stretch
	for _, t := range all[at+1:] {
		if t.kind != item && t.kind != row || t.kind != all[at+1].kind || t.brackets != nil || s.kind == item && t.indent <= s.indent {
			break
		}
		listed = append(listed, t)
	}
	if next := at + 1 + len(listed); len(strings.Fields(intro)) > longestLeadIn || next < len(all) && isLabel(all[next].written) {
		return joinProse(listed), possible
	}
	return joinProse(listed), likely
}

func joinProse(stretches []stretch) string {
	var text strings.Builder
	for _, s := range stretches {
		text.WriteString(strings.TrimSpace(s.written) + "\n")
	}
	return text.String()
}

// footnoted returns the clauses that refer to each footnote, by its mark.
func footnoted(all []stretch) map[string]aside {
	const mostMarks = 20 // side by side
	var (
		syntax  = asideSyntax()
		clauses = map[string][]string{}
		shared  = map[string]bool{} // another citation may support one of its clauses
	)
	for _, s := range all {
		if s.listsFiles || s.footnote != "" {
			continue
		}
		for _, part := range s.parts {
			runs, from := syntax.footnotes.FindAllStringIndex(part, -1), 0
			several := len(runs) > 1 || strings.Contains(part, anchor)
			for _, run := range runs {
				marks := syntax.footnote.FindAllString(part[run[0]:run[1]], mostMarks)
				text := part[from:run[0]]
				text = text[strings.LastIndex(text, anchor)+1:]
				if !several && len(strings.Fields(text)) <= longestLeadIn && len(stated(text)) == 0 {
					text += " " + part[run[1]:]
				}
				for _, mark := range marks {
					clauses[mark] = append(clauses[mark], text)
					shared[mark] = shared[mark] || several || len(marks) > 1
				}
				from = run[1]
			}
		}
	}
	notes := map[string]aside{}
	for mark, texts := range clauses {
		a := aside{text: strings.Join(texts, "\n")}
		if shared[mark] {
			a.bond = possible
		}
		notes[mark] = a
	}
	return notes
}

// compareAside returns the verdict on an aside to the parts, which cite size bytes.
func (k *checker) compareAside(a aside, parts []part, size int) verdict {
	whole := part{text: a.text, facts: stated(a.text), bond: a.bond}
	if a.bond == remote {
		whole.facts = slices.DeleteFunc(whole.facts, func(f fact) bool { return !f.isAmount() })
	}
	if v, ok := k.admit(len(whole.facts), size); !ok {
		return v
	}
	for _, p := range parts {
		whole.passages, whole.incomplete = append(whole.passages, p.passages...), whole.incomplete || p.incomplete
	}
	return judge([]part{whole}, part{})[0]
}

// binds reports whether the part's citations are surely enough meant for f to be broken by it.
func (p part) binds(f fact, rivals []fact) bool {
	return p.bond == certain || p.bond == likely && f.isAmount() && rivals != nil
}
