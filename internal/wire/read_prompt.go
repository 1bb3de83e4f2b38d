package wire

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const maxPromptRunes = 300

// Prompt returns the person's words in the turns after the last of the
// assistant's, clipped to 300 characters. It passes over what an agent's harness
// adds to those turns, and is empty if they hold only tool results.
func Prompt(messages []Message) string {
	start := len(messages)
	for start > 0 && messages[start-1].Role != RoleAssistant {
		start--
	}
	var words []string
	for _, m := range messages[start:] {
		for _, b := range m.Content {
			if m.Role != RoleUser || b.Type != BlockText {
				continue
			}
			if text := personsWords(b.Text); text != "" {
				words = append(words, text)
			}
		}
	}
	// A block that is one tagged element is likely a harness's too, unless there is no other.
	if bare := slices.DeleteFunc(slices.Clone(words), isOneElement); len(bare) > 0 {
		words = bare
	}
	return clipRunes(strings.Join(words, "\n"), maxPromptRunes)
}

// personsWords returns text less the elements that known harnesses add.
func personsWords(text string) string {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "# AGENTS.md instructions") {
		_, text, _ = strings.Cut(text, "</INSTRUCTIONS>")
	}
	if !strings.Contains(text, "</") {
		return strings.TrimSpace(text)
	}
	for _, tag := range []string{
		"system-reminder", "local-command-caveat", "local-command-stdout", "ide_opened_file", "ide_selection",
		"environment_context", "environment_details", "user_instructions", "turn_aborted", "subagent_notification",
	} {
		text = withoutElements(text, "<"+tag+">", "</"+tag+">")
	}
	return strings.TrimSpace(text)
}

func withoutElements(text, opening, closing string) string {
	var kept []string
	for {
		before, inside, _ := strings.Cut(text, opening)
		_, after, found := strings.Cut(inside, closing)
		if !found {
			return strings.Join(append(kept, text), "")
		}
		kept, text = append(kept, before), after
	}
}

func isOneElement(text string) bool {
	tag, _, found := strings.Cut(text, ">")
	return found && strings.HasPrefix(tag, "<") && strings.HasSuffix(text, "</"+tag[1:]+">")
}

// clipRunes returns a copy of s that has at most limit characters, the last an
// ellipsis if any were cut. Being a copy, it does not keep a whole body alive.
func clipRunes(s string, limit int) string {
	count := 0
	for i := range s {
		if count++; count == limit {
			if _, size := utf8.DecodeRuneInString(s[i:]); i+size < len(s) {
				return s[:i] + "…"
			}
		}
	}
	return strings.Clone(s)
}
