package console

import (
	"bytes"
	"strings"
	"unicode"
)

const (
	// maxEvidence bounds the output that is searched for one line's echo.
	maxEvidence = 4 << 20
	// masks are what password prompts show in place of a character.
	masks = "*•●▪·∗"
	// pasteLabel is how coding agents show a long paste.
	pasteLabel = "[Pasted"
)

// A line is what has been typed since the last Enter, with the evidence for
// whether the user could see it.
type line struct {
	pieces []entry
	prompt string // the row it was typed on

	hidden      bool // the terminal was in line mode with echo off
	needsEcho   bool // it was in raw mode with echo off, so only the command can show it
	askedSecret bool // a password prompt appeared while it lay unread
	cleared     bool // it came whole, and was held until the command seemed ready

	chars  []rune // what was typed, less spaces
	shown  int    // how many of those the command has printed since, in order
	pasted int    // how many there were at the end of the last paste
	// masked is the longest row of mask characters printed, and masking the
	// length of the current one.
	masked, masking int
	searched        int
}

// seenIn notes a mode that the terminal had while the line could be read.
func (l *line) seenIn(m mode) {
	l.hidden = l.hidden || m.silent && !m.raw
	if m.silent && m.raw && !l.needsEcho {
		// An echo by the terminal, of what was typed ahead, proves nothing.
		l.needsEcho, l.shown = true, 0
	}
}

// add appends a key to the last piece.
func (l *line) add(k key) {
	last := &l.pieces[len(l.pieces)-1]
	switch {
	case k.kind == keyErase && l.needsEcho && l.shown < len(l.chars):
		// A character erased before it was shown is left out with its eraser.
		if rest, ok := bytes.CutSuffix(last.data, []byte(string(l.chars[len(l.chars)-1]))); ok {
			last.data, l.chars = rest, l.chars[:len(l.chars)-1]
			return
		}
	case k.kind == keyText && !unicode.IsSpace(k.char):
		l.chars = append(l.chars, unicode.ToLower(k.char))
	case k.kind == keyPasteEnd:
		l.pasted = len(l.chars)
	}
	last.data = append(last.data, k.data...)
}

// size returns the number of bytes typed.
func (l *line) size() int {
	n := 0
	for _, p := range l.pieces {
		n += len(p.data)
	}
	return n
}

// printed takes text that the command printed after it had read the line so far.
func (l *line) printed(text []byte) {
	if l.searched += len(text); l.searched > maxEvidence {
		return
	}
	if len(l.prompt) > 3 {
		// A prompt that is drawn again at each key is no echo.
		text = bytes.ReplaceAll(text, []byte(l.prompt), []byte{' '})
	}
	if l.shown < l.pasted && bytes.Contains(text, []byte(pasteLabel)) {
		l.shown = l.pasted
	}
	for _, r := range string(text) {
		switch {
		case l.shown < len(l.chars) && unicode.ToLower(r) == l.chars[l.shown]:
			l.shown++
			l.masking = 0
		case strings.ContainsRune(masks, r):
			l.masking++
			l.masked = max(l.masked, l.masking)
		default:
			l.masking = 0
		}
	}
}

// awaitsEcho reports whether more output could still change what visible says.
func (l *line) awaitsEcho() bool {
	return l.needsEcho && !l.hidden && l.masked < len(l.chars) && (l.shown < len(l.chars) || l.masked > 0)
}

// visible reports whether the user could see all of the line, and it answers
// no password prompt.
func (l *line) visible() bool {
	switch {
	case l.hidden, len(l.chars) > 0 && asksForPassword(l.prompt):
		return false
	case !l.needsEcho || len(l.chars) == 0:
		return true
	}
	onlyMasks := strings.Trim(string(l.chars), masks) == ""
	return l.shown == len(l.chars) && !onlyMasks && l.masked < max(len(l.chars), 2)
}

// isChoice reports whether the line may be one key pressed at a menu, which
// is not echoed and needs no Enter.
func (l *line) isChoice() bool {
	return l.needsEcho && !l.hidden && len(l.chars) == 1 && !asksForSecret(l.prompt)
}

// entries returns what to keep of the line, given the key that ended it.
func (l *line) entries(keep bool, end []byte) []entry {
	if !keep {
		return []entry{{kindWithheld, l.pieces[0].cue, end}}
	}
	last := &l.pieces[len(l.pieces)-1]
	last.data = append(last.data, end...)
	return l.pieces
}
