package engine

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/retake/retake/internal/agent"
)

// Plainly words an error for a form or the JSON API, where there are no flags.
// An option is named as the API's field is.
func Plainly(err error) string {
	text := withoutFlags(err.Error())
	if errors.Is(err, agent.ErrNoKey) {
		text += ". The server reads keys from the environment that it was started in, and from .env in its folder."
	}
	return text
}

// flagWords pairs what messages say on the command line with what they say elsewhere.
var flagWords = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(
		" To run it in a scratch copy all the same, add --no-sandbox; to fork without running it, use fork --detached",
		" So the server does not run it. A detached fork needs no sandbox.",
		"give the command after --.", "fork from a terminal, and give the command there.",
		"give one after --", "make the fork detached",
		"add --detached", "make the fork detached",
		"or fork --detached", "or make the fork detached",
		" with --model scripted", ` with the model "scripted"`,
		" with --model", "",
		"use --at ", "use event ",
		"with --input TEXT", `as "input"`,
		"--tools FILE gives", `"tools" can give`,
		"another --name", "another name",
		"--max-steps", `"max_steps"`,
		"--max-tokens", `"max_tokens"`,
		"--output", `"output"`,
		"--error", `"error"`,
		"--decision", `"decision"`,
		"--model", `"model"`,
		"--system", `"system"`,
		"--file needs", "an edited file needs",
		"--file ", "the file ",
		"--file", `"files"`,
		"--lenient", `"lenient"`,
		"--tools", `"tools"`,
		"--input", `"input"`,
	)
})

// ownWords matches a quoted text, which is the user's or a model's, or a stretch of Retake's own.
var ownWords = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^"]+`) })

func withoutFlags(message string) string {
	return ownWords().ReplaceAllStringFunc(message, func(part string) string {
		if part[0] == '"' {
			return part
		}
		return flagWords().Replace(part)
	})
}
