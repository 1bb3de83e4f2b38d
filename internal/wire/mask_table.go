package wire

import (
	"regexp"
	"sync"
)

// volatileFields lists the fields that differ between equal runs and do not
// change what the model is asked.
func volatileFields() []string {
	return []string{
		// Session ids.
		"metadata.user_id", "metadata.session_id", "session_id", "user", "safety_identifier", "client_metadata",
		"input.*.id", "input.*.internal_chat_message_metadata_passthrough",
		// Cache keys and markers.
		"prompt_cache_key", "cache_control", "system.*.cache_control", "tools.*.cache_control",
		"messages.*.cache_control", "messages.*.content.*.cache_control", "messages.*.tool_calls.*.cache_control",
		"messages.*.content.*.content.*.cache_control", resultStep + ".*.cache_control",
	}
}

// volatileText lists the passages in which agents tell the model about the day
// and the machine. A date is masked only where it is given as today's: any
// other date is part of the task.
var volatileText = sync.OnceValue(func() []textRule {
	const (
		weekday = `(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?`
		month   = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`
		day     = `\d{1,2}(?:st|nd|rd|th)?`
		clock   = `(?:(?:T|,? | at )\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:Z|UTC|GMT)?(?:[+-]\d\d:?\d\d)|Z| (?-i:[A-Z]{3,4})\b)?)?`
		date    = weekday + `(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|` +
			month + ` +` + day + `,? \d{4}|` + day + ` ` + month + `,? \d{4})` + clock
		today = `today(?:['’]s date)?|current[ _](?:date(?: and time| ?/? ?time)?|time)`
	)
	rule := func(name, pattern string, cues ...string) textRule {
		return textRule{pattern: regexp.MustCompile(pattern), cues: cues, replacement: "${1}‹" + name + "›"}
	}
	inSystem := func(r textRule) textRule {
		r.systemOnly = true
		return r
	}
	return []textRule{
		rule("date", `(?i)(\b(?:`+today+`)(?: is(?: now)?:? | ?[:=] ?|>))`+date,
			"oday", "ODAY", "urrent date", "urrent Date", "urrent_date", "urrent time", "urrent Time", "urrent_time", "URRENT"),
		inSystem(rule("date", `(?im)(^[ \t*-]*date: ?|\bthe date is )`+date, "ate:", "ATE:", "he date is")),
		// Codex.
		rule("zone", `(</current_date>\s*<timezone>)[^<]*`, "<environment_context>"),
		// Claude Code.
		inSystem(rule("version", `^(x-anthropic-billing-header: )[^\n]*`, "x-anthropic-billing-header")),
		inSystem(rule("version", `(?m)(^(?: - )?OS Version: )[^\n]*`, "OS Version: ")),
		rule("git status", `(?s)(This is the git status at the start of the conversation\.).*?Recent commits:(?:\n[0-9a-f]{7,40} [^\n]*)*\s*`,
			"This is the git status at the start"),
	}
})
