package citation

import (
	"path"
	"slices"
	"strings"
)

// maxNearMiss is the most bytes in a near miss.
const maxNearMiss = 1000

// A fileTest reports whether a path names a file that can be cited. Where it
// is nil, near misses are not read.
type fileTest func(path string) bool

// readNearMiss is readBracket for "(source: a.md:3)" and "[a.md:3]". The file
// must exist or be named as a workspace's are, which "[example.com:80]" is not.
func readNearMiss(text string, exists fileTest) ([]Citation, int) {
	if exists == nil || text[0] != '(' && text[0] != '[' {
		return nil, 0
	}
	end := 1 + strings.IndexAny(text[1:min(len(text), maxNearMiss)], "()[]\n")
	if pair := text[:1] + text[end:end+1]; pair != "()" && pair != "[]" {
		return nil, 0
	}
	targets, length := text[1:end], end+1
	if text[0] == '[' {
		length += linkLength(text[length:])
	} else if label := targetSyntax().opener.FindString("[" + targets); label != "" {
		targets = text[len(label):end]
	} else {
		return nil, 0
	}
	cited := ParseTargets(targets)
	name := cited[0].Path
	if !haveLines(cited) || !strings.Contains(name, "/") && path.Ext(name) == "" {
		return nil, 0
	}
	if usual := fileName().FindString(name) == name && !strings.Contains(name, "@"); !usual && !exists(name) {
		return nil, 0
	}
	return cited, length
}

// readCodeSpan returns the citations of a code span that holds one bracket and
// nothing else, if its file exists. Any other is an example.
func readCodeSpan(code string, exists fileTest) []Citation {
	if code = strings.Trim(code, "` "); exists == nil || code == "" {
		return nil
	}
	cited, length := readBracket(code)
	if cited == nil {
		cited, length = readNearMiss(code, exists)
	}
	if length != len(code) || !haveLines(cited) || !exists(cited[0].Path) {
		return nil
	}
	return cited
}

func haveLines(cited []Citation) bool {
	return !slices.ContainsFunc(cited, func(c Citation) bool { return c.From == 0 })
}
