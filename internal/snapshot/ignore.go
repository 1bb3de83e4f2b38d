package snapshot

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// ignoreNames returns the names of the ignore files, the stronger first.
func ignoreNames() [2]string { return [2]string{".retakeignore", ".gitignore"} }

// A pattern is one line of an ignore file.
type pattern struct {
	globs   []glob
	negated bool
	dirOnly bool
	// anchored patterns match the path from the ignore file's folder, and the
	// others match the last name alone.
	anchored bool
}

// parseIgnore reads an ignore file. It takes UTF-16 too, which is what Windows
// PowerShell writes.
func parseIgnore(data []byte) []pattern {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		if text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data); err == nil {
			data = text
		}
	}
	var patterns []pattern
	for line := range strings.SplitSeq(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
		if line = trimSpaces(line); line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.dirOnly = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		if p.globs = parseGlobs(strings.TrimPrefix(line, "/")); p.globs != nil {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// trimSpaces removes trailing spaces, but not one that a backslash escapes.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line {
		return line[:len(trimmed)+1]
	}
	return trimmed
}

func (p *pattern) match(path []string, isDir bool) bool {
	switch {
	case p.dirOnly && !isDir:
		return false
	case p.anchored:
		return matchPath(p.globs, path)
	}
	return p.globs[0].match(path[len(path)-1])
}

// An ignoreFile is a parsed ignore file, linked to the nearest one of the same
// name in the folders above. It is never modified.
type ignoreFile struct {
	patterns []pattern
	// depth is the number of names in the path of the file's folder.
	depth int
	outer *ignoreFile
	// stamp is the file's stamp when it was read, if that was settled.
	stamp stamp
}

// rules holds the innermost ignore files in force, in the order of ignoreNames.
// Equal rules give equal answers.
type rules [2]*ignoreFile

// ignore reports whether the rules exclude a path whose folder they do not.
func (r rules) ignore(path []string, isDir bool) bool {
	for _, file := range r {
		for ; file != nil; file = file.outer {
			for i := len(file.patterns) - 1; i >= 0; i-- {
				if p := &file.patterns[i]; p.match(path[file.depth:], isDir) {
					return !p.negated
				}
			}
		}
	}
	return false
}
