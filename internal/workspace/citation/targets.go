package citation

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

type targetPatterns struct{ opener, first, further, separator, extension *regexp.Regexp }

var targetSyntax = sync.OnceValue(func() targetPatterns {
	const (
		lines = `L?(\d+)(?:\s*(?:--?|[‐‑‒–—−]|\.\.|to)\s*L?(\d+))?`
		word  = `(?:lines?|ll?\.)\s*`
	)
	return targetPatterns{
		opener:    regexp.MustCompile(`(?i)^\[[ *_]{0,4}sources?[ *_]{0,4}:`),
		first:     regexp.MustCompile(`(?i)(?:\s*[:#]\s*(?:` + word + `)?|,?\s+\(?` + word + `)` + lines + `(\)|$|[\s,.:])`),
		further:   regexp.MustCompile(`(?i)^\s*(?:,\s*and|,|and|&|)\s*:?(?:` + word + `)?` + lines + `\s*($|,|\)|and\b|&)`),
		separator: regexp.MustCompile(`(?i)^(?:[\s,)&]|and\s|sources?\s*:)*`),
		extension: regexp.MustCompile(`\.[A-Za-z]\w{0,7}$`),
	}
})

// ParseTargets reads what stands between "[source:" and "]", such as
// "plan.md:3,7; notes.md:2-4". It returns at least one citation, of which only
// Target, Path, From and To are set.
func ParseTargets(targets string) []Citation {
	targets = strings.NewReplacer("`", "", "*", "", `"`, "", "“", "", "”", "", "<", "", ">", "", `\_`, "_",
		"\r", "", "\n", " ", "\u00a0", " ", "\u202f", " ").Replace(targets)
	var (
		syntax = targetSyntax()
		all    []Citation
		file   string // the last one named, as written
	)
	add := func(target, from, to string) {
		all = append(all, Citation{Target: target, Path: cleanPath(file), From: lineNumber(from), To: lineNumber(cmp.Or(to, from))})
	}
	for rest := range strings.SplitSeq(strings.TrimRight(targets, `\`), ";") {
		for named := false; ; named = true {
			for file != "" {
				m := syntax.further.FindStringSubmatchIndex(rest)
				if m == nil {
					break
				}
				add(file+":"+rest[m[2]:max(m[3], m[5])], group(rest, m, 1), group(rest, m, 2))
				rest = rest[m[6]:]
			}
			rest = strings.TrimSpace(rest[len(syntax.separator.FindString(rest)):])
			m := syntax.findLines(rest)
			if m == nil {
				// What follows a target and names no file is a remark.
				if rest != "" && (!named && file == "" || syntax.extension.MatchString(rest)) {
					all = append(all, Citation{Target: rest, Path: cleanPath(rest)})
				}
				break
			}
			file = cmp.Or(rest[:m[0]], file)
			target := rest[m[0]:m[6]]
			if strings.Contains(target, "(") {
				target += ")"
			}
			add(file+target, group(rest, m, 1), group(rest, m, 2))
			rest = rest[m[6]:]
		}
	}
	if all == nil {
		return []Citation{{}}
	}
	return all
}

// findLines returns the match of the first lines that text names. The ":30" of
// "call at 10:30 am.md:4" names none.
func (p targetPatterns) findLines(text string) []int {
	for at := 0; ; {
		m := p.first.FindStringSubmatchIndex(text[at:])
		if m == nil {
			return nil
		}
		m = shift(m, at)
		const longestExtension = 9
		if after := group(text, m, 3); after == "" || after == "," || after == ")" ||
			p.extension.MatchString(last(text[:m[0]], longestExtension)) {
			return m
		}
		at = m[6]
	}
}

// shift moves the offsets of a match.
func shift(m []int, by int) []int {
	for i := range m {
		if m[i] >= 0 {
			m[i] += by
		}
	}
	return m
}

// group returns the nth group of the match m in text, or "".
func group(text string, m []int, n int) string {
	if n < 0 || m[2*n] < 0 {
		return ""
	}
	return text[m[2*n]:m[2*n+1]]
}

// lineNumber reads digits. Too many of them give the largest int, which no file reaches.
func lineNumber(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func cleanPath(written string) string {
	if written = strings.Trim(written, " '"); written == "" {
		return ""
	}
	return path.Clean(strings.ReplaceAll(written, `\`, "/"))
}
