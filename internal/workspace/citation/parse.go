package citation

import (
	"regexp"
	"strconv"
	"strings"
)

// Parse returns the citations in text, in order.
func Parse(text string) []Citation {
	var all []Citation
	for _, m := range regexp.MustCompile(`\[source: (([^\]:]+):(\d+)(?:-(\d+))?)\]`).FindAllStringSubmatchIndex(text, -1) {
		c := Citation{Target: text[m[2]:m[3]], Path: text[m[4]:m[5]], Start: m[0], End: m[1], Line: 1 + strings.Count(text[:m[0]], "\n")}
		c.From, _ = strconv.Atoi(text[m[6]:m[7]])
		c.To = c.From
		if m[8] >= 0 {
			c.To, _ = strconv.Atoi(text[m[8]:m[9]])
		}
		all = append(all, c)
	}
	return all
}
