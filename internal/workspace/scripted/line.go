package scripted

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A line is one that a tool has shown. The zero line is none.
type line struct {
	path   string
	number int
	text   string
}

func (l line) found() bool { return l.number > 0 }

func (l line) target() string { return fmt.Sprintf("%s:%d", l.path, l.number) }

// cite ends a claim with the line as its source.
func (l line) cite(claim string) string { return fmt.Sprintf("%s [source: %s].", claim, l.target()) }

// words returns the line less the marks of a heading or a list.
func (l line) words() string {
	text := strings.TrimSpace(l.text)
	for _, mark := range []string{"- [ ] ", "- ", "* "} {
		text = strings.TrimPrefix(text, mark)
	}
	return strings.Trim(strings.TrimLeft(text, "#"), " .,…")
}

func (l line) quotable() bool { return l.words() != "" && !strings.Contains(l.text, "[source:") }

// quote returns the line as a cited quotation.
func (l line) quote() string {
	if strings.ContainsAny(l.text, `"“”`) { // one quotation cannot hold another
		return l.cite(l.words())
	}
	return l.cite(`"` + l.words() + `"`)
}

func bullets(lines []line) (items []string) {
	for _, l := range lines {
		if l.quotable() {
			items = append(items, "- "+l.quote())
		}
	}
	return items
}

var (
	hitForm    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([^\[].*?):(\d+): (.*)$`) })
	listedForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.+) \([\d,]+ lines?\)`) })
	dateForm   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*"?(?:date|updated)"?: *"?(\d{4}-\d\d-\d\d)`) })
)

// hits returns the lines that a search found, best first.
func (n *notebook) hits(query call) (lines []line) {
	for _, row := range n.output(query) {
		if m := hitForm().FindStringSubmatch(row); m != nil {
			number, _ := strconv.Atoi(m[2]) // digits
			lines = append(lines, line{m[1], number, m[3]})
		}
	}
	return lines
}

// listed returns the text files that a listing named, by name, which for a source starts with its date.
func (n *notebook) listed(folder string) (paths []string) {
	for _, row := range n.output(list(folder)) {
		if m := listedForm().FindStringSubmatch(row); m != nil {
			paths = append(paths, m[1])
		}
	}
	slices.Sort(paths)
	return paths
}

// A file is what readFile showed of one.
type file struct {
	lines []line
	stale bool
}

func (n *notebook) file(path string) (f file) {
	for _, row := range n.output(read(path)) {
		digits, text, _ := strings.Cut(row, ":")
		if number, err := strconv.Atoi(digits); err == nil {
			f.lines = append(f.lines, line{path, number, strings.TrimPrefix(text, " ")})
		} else if strings.HasPrefix(row, "[") && strings.Contains(strings.ToLower(row), "stale") {
			f.stale = true
		}
	}
	return f
}

// body returns the lines after the front matter.
func (f file) body() []line {
	isFence := func(l line) bool { return l.text == "---" }
	if len(f.lines) == 0 || !isFence(f.lines[0]) {
		return f.lines
	}
	return f.lines[slices.IndexFunc(f.lines[1:], isFence)+2:]
}

// date returns the day that a file gives as its own, and the line that does so.
func (f file) date() (string, line) {
	for _, l := range f.lines {
		if m := dateForm().FindStringSubmatch(l.text); m != nil {
			return m[1], l
		}
	}
	return "", line{}
}

func last(paths []string, count int) []string { return paths[max(len(paths)-count, 0):] }

func reads(paths ...string) (calls []call) {
	for _, path := range paths {
		calls = append(calls, read(path))
	}
	return calls
}
