package citation

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/workspace"
)

// A source is a cited file. What is derived from its lines is worked out once, on demand.
type source struct {
	path  string
	lines []string
	// missing says why the file cannot be cited, if it cannot.
	missing string
	heading func() evidence
	index   func() map[key]int
}

func readSource(files fs.FS, name string) *source {
	s := &source{path: name}
	s.heading, s.index = sync.OnceValue(s.readHeading), sync.OnceValue(s.makeIndex)
	if !fs.ValidPath(name) {
		s.missing = "the path is not inside the workspace; give it from the workspace's top, as in sources/notes/a.md"
		return s
	}
	text, err := "", fs.ErrNotExist
	if workspace.AccessOf(name) != workspace.Hidden {
		text, err = workspace.ReadText(files, name)
	}
	// A PathError's own words differ between systems, and may name the folder.
	if _, failed := errors.AsType[*fs.PathError](err); failed || errors.Is(err, fs.ErrNotExist) {
		s.missing = "the workspace has no such file that can be read; give the whole path, as in a listing"
	} else if err != nil {
		s.missing = fmt.Sprintf("%v; cite a text file", err)
	}
	s.lines = workspace.Lines(text)
	return s
}

// evidence is what some lines hold.
type evidence struct {
	facts   []fact
	wording string
}

func (e evidence) has(f fact) bool {
	if f.kind == quotation {
		return quotes(e.wording, f.text)
	}
	return slices.ContainsFunc(e.facts, f.agrees) || f.kind == month && quotes(e.wording, f.text)
}

// read returns the evidence in some of the file's lines.
func (s *source) read(lines []string) evidence {
	text := strings.Join(lines, "\n")
	if strings.EqualFold(path.Ext(s.path), ".csv") {
		quoted := false // outside quotes, "100,200" is two cells
		text = strings.Map(func(r rune) rune {
			if quoted = quoted != (r == '"'); r == ',' && !quoted {
				return ';'
			}
			return r
		}, text)
	}
	return evidence{scan(strings.ReplaceAll(text, "\n>", "\n")), wording(text)}
}

// headingLine matches a title, or a field that dates or names a whole file.
var headingLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:# |[\s*"_-]*(?:\w+[ _])?(?:date|dated|sent|updated|created|as[ _]?of|title|subject)(?:_\w+)?[*"_]*\s*:)`)
})

// readHeading returns what dates and names the whole file: its path, its
// front matter, and a title or date among its first lines.
func (s *source) readHeading() evidence {
	const mostLines, longestLine = 40, 400
	lines := []string{strings.ReplaceAll(s.path, "_", "-")}
	frontMatter := false
	for i, line := range s.lines[:min(len(s.lines), mostLines)] {
		if strings.TrimSpace(line) == "---" {
			frontMatter = i == 0
		} else if line = shorten(line, longestLine); frontMatter || headingLine().MatchString(line) {
			lines = append(lines, line)
		}
	}
	e := s.read(lines)
	e.facts = slices.DeleteFunc(e.facts, fact.isFigure)
	return e
}

// A key is a figure, or a date without its year, in a file's index.
type key struct {
	kind  factKind
	value float64
}

func (f fact) key() key {
	switch f.kind {
	case day:
		return key{day, float64(f.dates[0].month*100 + f.dates[0].day)}
	case clock, percent, quotation:
		return key{f.kind, f.value}
	}
	return key{number, f.value}
}

// makeIndex returns the first line on which the file has each figure and date.
func (s *source) makeIndex() map[key]int {
	index := map[key]int{}
	size := 0
	for i, line := range s.lines {
		if size += len(line) + 1; size > MaxPassage {
			break
		}
		if !strings.ContainsAny(line, "0123456789") {
			continue
		}
		for _, f := range s.read(s.lines[i : i+1]).facts {
			keys := []key{f.key()}
			for _, d := range f.dates {
				keys = append(keys, key{day, float64(d.month * 100)})
				if d.year != 0 {
					keys = append(keys, key{number, float64(d.year)})
				}
			}
			for _, k := range keys {
				if index[k] == 0 {
					index[k] = i + 1
				}
			}
		}
	}
	return index
}
