package investigator

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// What the scripted model looks for in the text that it is given.
var (
	// Words that put a pull request near a request's slow parts.
	hotWord = pattern(`(?i)\b(quer(y|ies)|sql|database|cach(e|ing)|ttl|pool|index|timeout|retry|lock)\b`)
	// Words with which a reviewer worries about speed, or says that a change is not live.
	worryWord = pattern(`(?i)\b(latency|slow\w*|p99|load test|\d+ ms)\b`)
	undone    = pattern(`(?i)\b((was|been|we|i) (reverted|rolled back)|never (deployed|shipped|released))\b`)

	isoDate    = pattern(`\d{4}-\d\d-\d\d`)
	pullNumber = pattern(`(?i)(?:#|\bPR[ -]?|\bpull request |^\s*)(\d{1,9})\b`)
	mergedAs   = pattern(`(?:\(|pull request )#(\d{1,9})\b`)

	prepare      = pattern(`(?i)\bprepare\w*`)
	prepareProse = pattern(`(?i)\b(drop|remov)\w* (a |the )?prepared statement`)
	sleepCall    = pattern(`(?i)\bsleep\(`)
	dropIndex    = pattern(`(?i)\bdrop index\b`)
	lifetime     = pattern(`(?i)(?:ttl|lifetime|expiry)\w*\s*:?=\s*(\d{1,5})\s*\*\s*time\.([smh])(?:econd|inute|our)`)
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// A strength says how well a sign explains a slowdown.
type strength int

const (
	noSign strength = iota
	// A weak sign slows some requests, and a strong one all of them.
	weak
	strong
)

// A sign is something in a diff that can slow a service.
type sign struct {
	strength strength
	// what goes on from "PR #7".
	what string
}

// A change holds the lines that a diff removes from one file and adds to it.
type change struct{ file, removed, added string }

// readDiff returns the strongest sign in text, and whether text was a diff. A
// person who edits a result may also say in words that a prepared statement goes.
func readDiff(text string) (found sign, readable bool) {
	all := changes(text)
	for _, c := range all {
		if s := c.sign(); s.strength > found.strength {
			found = s
			if c.file != "" {
				found.what = "in " + c.file + " " + s.what
			}
		}
	}
	if found.strength < strong && prepareProse().MatchString(text) {
		return sign{strong, dropsPrepared}, true
	}
	return found, len(all) > 0
}

const dropsPrepared = "drops a prepared statement, so the query is planned again on every call"

func (c change) sign() sign {
	gained := func(re *regexp.Regexp) int {
		return len(re.FindAllStringIndex(c.added, -1)) - len(re.FindAllStringIndex(c.removed, -1))
	}
	before, after := lifetimeIn(c.removed), lifetimeIn(c.added)
	switch {
	case strings.Contains(c.file, "_test.") || strings.HasSuffix(c.file, ".md"):
		return sign{}
	case gained(prepare()) < 0:
		return sign{strong, dropsPrepared}
	case gained(dropIndex()) > 0:
		return sign{strong, "drops an index"}
	case gained(sleepCall()) > 0:
		return sign{strong, "adds a sleep"}
	case 0 < after && after < before:
		return sign{weak, fmt.Sprintf("shortens a cache's lifetime from %g to %g seconds, so more reads reach the database",
			before.Seconds(), after.Seconds())}
	}
	return sign{}
}

// changes splits a diff by file, and leaves out the files with no changed line.
func changes(diff string) []change {
	var all []change
	var file string
	var removed, added strings.Builder
	flush := func() {
		if removed.Len()+added.Len() > 0 {
			all = append(all, change{file, removed.String(), added.String()})
		}
		removed.Reset()
		added.Reset()
	}
	for line := range strings.Lines(diff) {
		switch {
		case strings.HasPrefix(line, "--- "):
			flush()
			file = strings.TrimPrefix(strings.TrimSpace(line[4:]), "a/")
		case strings.HasPrefix(line, "+++ b/"):
			file = strings.TrimSpace(line[6:])
		case line[0] == '-':
			removed.WriteString(line)
		case line[0] == '+':
			added.WriteString(line)
		}
	}
	flush()
	return all
}

// lifetimeIn returns the first lifetime that code sets, or 0.
func lifetimeIn(code string) time.Duration {
	m := lifetime().FindStringSubmatch(code)
	if m == nil {
		return 0
	}
	d, _ := time.ParseDuration(m[1] + strings.ToLower(m[2])) // 0 if it is none
	return d
}

// numberIn returns the number that re's group first matches in text, or 0.
func numberIn(re *regexp.Regexp, text string) int {
	m := re.FindStringSubmatch(text)
	if m == nil {
		return 0
	}
	n, _ := strconv.Atoi(m[1]) // at most nine digits
	return n
}
