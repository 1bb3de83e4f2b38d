package run

import (
	"strings"
	"unicode"
)

// Line returns the arguments as a POSIX shell would take them.
func (c *Command) Line() string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:=@%+,", r)
	}
	quoted := make([]string, len(c.Args))
	for i, arg := range c.Args {
		if quoted[i] = arg; arg == "" || strings.ContainsFunc(arg, special) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
