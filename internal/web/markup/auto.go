package markup

import (
	"html/template"
	"strings"
)

// Auto shows text of unknown kind, such as a tool's result: as [JSON] if it is an
// object or array, in colour if it is a patch, as [Markdown] if it clearly is
// that, and otherwise as [Plain].
func Auto(text string) template.HTML {
	switch start := strings.TrimSpace(text); {
	case (strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")) && isJSON([]byte(text)):
		return JSON([]byte(text))
	case isPatch(text):
		var w writer
		w.pre("m-plain", func() { w.patch(text) })
		return w.html()
	case isMarkdown(text):
		return Markdown(text)
	}
	return Plain(text)
}

// isMarkdown asks for a table or two different signs, since scripts and logs
// have lines that look like headings or bullets.
func isMarkdown(text string) bool {
	var heading, subheading, bullet, fence, bold, link bool
	previous := ""
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \r\n")
		if strings.HasPrefix(previous, "| ") && strings.HasPrefix(line, "|") && isTableRule(line) {
			return true
		}
		heading = heading || strings.HasPrefix(previous, "# ") && line == ""
		subheading = subheading || strings.HasPrefix(line, "## ") || strings.HasPrefix(line, "### ")
		bullet = bullet || strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "* ") || strings.HasPrefix(line, "1. ")
		fence = fence || line == "```"
		bold = bold || hasBold(line)
		link = link || strings.Contains(line, "](http")
		previous = line
	}
	signs := 0
	for _, seen := range []bool{heading || subheading, fence, bold, link} {
		if seen {
			signs++
		}
	}
	return signs >= 2 || bullet && (subheading || signs == 1 && !heading)
}

// hasBold reports whether a line has **words**, unlike f(**a, **b) or src/**/*.go.
func hasBold(line string) bool {
	before, rest, _ := strings.Cut(line, "**")
	inner, _, closed := strings.Cut(rest, "**")
	return closed && inner != "" && isLetter(inner[0]) && !strings.HasSuffix(inner, " ") &&
		(before == "" || strings.HasSuffix(before, " "))
}
