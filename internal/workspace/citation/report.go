package citation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MaxRepairs is the most broken citations that Repair lists.
const MaxRepairs = 40

// note is what Mark puts after a citation with this status.
func (s Status) note() string {
	switch s {
	case OK:
		return ""
	case Unconfirmed:
		return "[unconfirmed]"
	case Malformed:
		return "[broken citation: malformed]"
	case NoFile:
		return "[broken citation: no such file]"
	case NoLines:
		return "[broken citation: no such lines]"
	case NotShown:
		return "[broken citation: lines not read]"
	case Mismatch:
		return "[broken citation: not in these lines]"
	case Changed:
		return "[broken citation: lines have changed]"
	}
	return "[broken citation]"
}

// noteLength is the length of the notes, each after a space, with which text starts.
func noteLength(text string) int {
	rest := text
	for strings.HasPrefix(rest, " [") {
		all := []Status{Unconfirmed, Malformed, NoFile, NoLines, NotShown, Mismatch, Changed, ""}
		i := slices.IndexFunc(all, func(s Status) bool { return strings.HasPrefix(rest[1:], s.note()) })
		if i < 0 {
			break
		}
		rest = rest[1+len(all[i].note()):]
	}
	return len(text) - len(rest)
}

// Mark returns text with a note after each bracket that has a citation that
// is not OK: that of its first broken one, or else "[unconfirmed]". Results
// with a File are of another text and are passed over. Notes are not part of
// any claim, and marking a marked text changes only those that are outdated.
func Mark(text string, results []Result) string {
	byTarget := map[place]Status{}
	seen := map[place]int{}
	exists := map[string]bool{}
	for _, r := range results {
		if r.File == "" {
			exists[r.Path] = exists[r.Path] || r.Status != NoFile
			byTarget[placeOf(r.Citation, seen)] = r.Status
		}
	}
	clear(seen)

	var marked strings.Builder
	done, worst := 0, OK
	cited := parse(text, func(path string) bool { return exists[path] })
	for i, c := range cited {
		if status := cmp.Or(byTarget[placeOf(c, seen)], OK); status != OK && !worst.Broken() {
			worst = status
		}
		if i+1 < len(cited) && cited[i+1].Start == c.Start {
			continue
		}
		marked.WriteString(text[done:c.End])
		if worst != OK {
			marked.WriteString(" " + worst.note())
		}
		done, worst = c.End+noteLength(text[c.End:]), OK
	}
	return marked.String() + text[done:]
}

// A place identifies a citation in a text with or without notes, which shift
// its offsets: it is the nth with this target on this line.
type place struct {
	line, nth int
	target    string
}

func placeOf(c Citation, seen map[place]int) place {
	p := place{line: c.Line, target: c.Target}
	seen[p]++
	p.nth = seen[p]
	return p
}

// Repair returns the turn that asks a model to mend the broken citations
// among results, or "" if none is broken.
func Repair(results []Result) string {
	broken := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return !r.Status.Broken() })
	if len(broken) == 0 {
		return ""
	}
	var turn strings.Builder
	turn.WriteString("These citations failed their check against the workspace:\n\n")
	for _, r := range broken[:min(len(broken), MaxRepairs)] {
		fmt.Fprintf(&turn, "- [source: %s] on line %d of %s: %s.\n", shorten(r.Target, 300), r.Line, cmp.Or(r.File, "your answer"), r.Reason)
	}
	if more := len(broken) - MaxRepairs; more > 0 {
		fmt.Fprintf(&turn, "- and %d more.\n", more)
	}
	turn.WriteString("\nRead the lines, then correct each citation or its claim. If no source supports a claim, remove it or say so.")
	if slices.ContainsFunc(broken, func(r Result) bool { return r.File != "" }) {
		turn.WriteString(" Write each file named above again.")
	}
	turn.WriteString(" Then give your whole answer again.")
	return turn.String()
}

// shorten cuts text to at most limit characters and an ellipsis.
func shorten(text string, limit int) string {
	for i := range text {
		if limit--; limit < 0 {
			return text[:i] + "…"
		}
	}
	return text
}
