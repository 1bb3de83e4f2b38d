package wire

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	// anyStep in a field rule stands for any one name or index.
	anyStep = "*"
	// resultStep starts the path of a tool result's content, wherever it stands.
	resultStep = "\x00result"
)

// A Mask says what matching overlooks: the volatile fields and text that
// docs/recording.md lists, and the user's own rules.
type Mask struct {
	fields [][]string
	texts  []textRule
	// indexed is set if a rule names a message by its place.
	indexed bool
}

// A textRule replaces what its pattern finds. Group 1, if any, is kept.
type textRule struct {
	pattern *regexp.Regexp
	// cues spare most text the pattern: if there are any, one must be in it.
	cues        []string
	systemOnly  bool
	replacement string
}

// NewMask returns the built-in mask with the user's rules added. A rule is a
// field's path (metadata.trace_id, messages[*].name), or else a regular
// expression for text; between slashes it is always the latter.
func NewMask(rules []string) (*Mask, error) {
	m := &Mask{texts: slices.Clone(volatileText())}
	for _, path := range volatileFields() {
		m.fields = append(m.fields, strings.Split(path, "."))
	}
	for _, rule := range rules {
		if err := m.add(rule); err != nil {
			return nil, fmt.Errorf("--ignore %q: %w", rule, err)
		}
	}
	return m, nil
}

func (m *Mask) add(rule string) error {
	fieldPath := regexp.MustCompile(`^(\$\.)?[A-Za-z_][\w-]*(\.([\w-]+|[*#])|\[(\d+|\*)?\])*$`)
	if fieldPath.MatchString(rule) {
		path := strings.NewReplacer("$.", "", "[]", ".*", "[", ".", "]", "", "#", anyStep).Replace(rule)
		steps := strings.Split(path, ".")
		m.fields = append(m.fields, steps)
		m.indexed = m.indexed || len(steps) > 1 && steps[1] != anyStep && (steps[0] == "messages" || steps[0] == "input")
		return nil
	}
	if len(rule) > 1 && rule[0] == '/' && rule[len(rule)-1] == '/' {
		rule = rule[1 : len(rule)-1]
	}
	pattern, err := regexp.Compile(rule)
	if err != nil {
		return fmt.Errorf("neither a field's path nor a regular expression: %w", err)
	}
	if pattern.MatchString("") {
		return errors.New("the expression matches empty text; write + where it has *")
	}
	m.texts = append(m.texts, textRule{pattern: pattern, replacement: "‹…›"}) // no letters, for a later rule to find
	return nil
}

// covers reports whether the field at path is masked.
func (m *Mask) covers(path []string) bool {
	return slices.ContainsFunc(m.fields, func(rule []string) bool {
		return len(rule) <= len(path) && slices.EqualFunc(rule, path[:len(rule)], func(want, step string) bool {
			return want == step || want == anyStep
		})
	})
}

// text returns s with its volatile parts replaced.
func (m *Mask) text(s string, system bool) string {
	for _, r := range m.texts {
		if r.systemOnly && !system {
			continue
		}
		if len(r.cues) == 0 || slices.ContainsFunc(r.cues, func(cue string) bool { return strings.Contains(s, cue) }) {
			s = r.pattern.ReplaceAllString(s, r.replacement)
		}
	}
	return s
}
