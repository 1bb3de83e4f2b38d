//go:build unix

package console

import (
	"slices"
	"time"
)

const (
	// escapeDelay tells the Escape key from the start of a sequence.
	escapeDelay = 20 * time.Millisecond
	// pause is the time between keys that starts a new piece of a line.
	pause = 500 * time.Millisecond
	// echoDelay is how long Enter waits for the command to echo the line.
	echoDelay = 400 * time.Millisecond
	// promptDelay and readerDelay are how long Enter waits for a quiet command
	// to be seen reading, when it shows a prompt and when it does not.
	promptDelay = 100 * time.Millisecond
	readerDelay = 2 * time.Second
)

// A typist passes the user's keys to the command, and keeps the lines that the
// user could see.
//
// Whether a line is a password depends on the terminal's mode when the command
// reads it, not when it is typed. So the typist lets one line through at a
// time, and holds its Enter until the command is reading and, in raw mode, has
// had its chance to echo. That takes no time at an ordinary prompt.
type typist struct {
	s *ptySession

	partial []byte // the start of a key
	arrived time.Time
	pasting bool
	queue   []key // not yet passed on

	line    *line
	end     []byte    // the key that ended line, once it is passed on
	blind   bool      // line was ended without seeing anyone read
	waiting time.Time // since when the head of the queue has been held
	lastKey time.Time
	ended   time.Time // when the last line was read
	// polls is set for a command that waits for input in poll or the like,
	// where it cannot be seen.
	polls bool
}

// receive takes bytes from the keyboard.
func (t *typist) receive(b []byte, now time.Time) {
	b = append(slices.Clone(t.partial), b...)
	for k, ok := scanKey(b); ok; k, ok = scanKey(b) {
		b = b[len(k.data):]
		t.accept(k)
	}
	t.partial, t.arrived = b, now
}

func (t *typist) accept(k key) {
	switch {
	case k.kind == keyPasteStart || k.kind == keyPasteEnd:
		t.pasting = k.kind == keyPasteStart
	case t.pasting && k.kind == keyEnter:
		k.kind = keyControl
	}
	switch {
	case k.kind == keyReport || k.kind == keySuspend:
		t.s.send(k.data)
	case t.s.player != nil && !t.s.player.yields():
		if k.kind == keyInterrupt {
			t.s.send(k.data)
		}
	case k.kind == keyInterrupt && (!t.s.mode().raw || t.end != nil):
		// It must not wait behind what was typed ahead, which it discards.
		t.queue = []key{k}
		if t.end != nil {
			t.line, t.end = nil, nil
		}
	default:
		t.queue = append(t.queue, k)
	}
}

// step passes on the keys that may go, and reports whether it waits for something.
func (t *typist) step(now time.Time) bool {
	if len(t.partial) > 0 && now.Sub(t.arrived) >= escapeDelay {
		t.flushPartial()
	}
	t.watch(now)
	for t.end == nil && len(t.queue) > 0 && t.mayPass(now) {
		t.pass(now)
	}
	if len(t.queue) == 0 {
		t.waiting = time.Time{}
	} else if t.waiting.IsZero() {
		t.waiting = now
	}
	return len(t.partial) > 0 || len(t.queue) > 0 || t.end != nil
}

// flushPartial gives up on the rest of a key. All but its first byte is read
// again, so that no text passes for part of a sequence.
func (t *typist) flushPartial() {
	b := t.partial
	t.partial = nil
	t.accept(key{kind: keyControl, data: b[:1]})
	t.receive(b[1:], t.arrived)
}

// watch follows the current line until the command has read all of it.
func (t *typist) watch(now time.Time) {
	l, state := t.line, t.s.pace.last
	switch {
	case l == nil:
	case t.end == nil:
		t.adapt(state.mode)
		if first := l.pieces[0].cue; l.isChoice() && !first.busy && (state.busy || state.answered != first.answered) {
			t.keep(true) // The command acted on it.
		}
	case t.s.unread():
		l.seenIn(state.mode)
	default:
		if t.ended.Before(t.lastKey) {
			t.ended = now
			if t.blind {
				t.judgeBlind(now)
			}
		}
		if !t.blind || !l.awaitsEcho() || now.Sub(t.ended) >= echoDelay {
			t.keep(l.visible())
		}
	}
}

// adapt follows a change of mode under a line that is not yet ended.
func (t *typist) adapt(m mode) {
	l := t.line
	if m.silent && !m.raw && !l.hidden && !l.needsEcho {
		// A password prompt may have thrown away what was typed ahead. Typing
		// it again keeps the Enter that is still to come from going in alone.
		discardInput(t.s.probeFD)
		for _, p := range l.pieces {
			t.s.send(p.data)
		}
	} else if l.needsEcho && !m.raw {
		return // It was read before the change.
	}
	l.seenIn(m)
}

// judgeBlind decides about a line that was ended without a reader in sight.
func (t *typist) judgeBlind(now time.Time) {
	if t.polls = now.Sub(t.lastKey) < promptDelay; t.polls {
		return
	}
	// It lay unread, and the mode in which it was read may have come and gone.
	t.s.drain()
	t.line.seenIn(t.s.mode())
	t.line.hidden = t.line.hidden || t.line.askedSecret
}

// printed takes text from the command's output.
func (t *typist) printed(text []byte) {
	l := t.line
	if l == nil {
		return
	}
	switch {
	case t.end == nil:
		t.adapt(t.s.mode())
	case !t.blind:
		return
	case time.Since(t.lastKey) >= promptDelay:
		l.askedSecret = l.askedSecret || asksForSecret(string(text))
		l.seenIn(t.s.mode())
	}
	if !l.needsEcho {
		return
	}
	// What comes before the command has begun to read is no echo.
	if left := t.s.unreadBytes(); left == 0 || left < l.size() {
		l.printed(text)
	}
}

// mayPass reports whether the head of the queue can go to the command.
func (t *typist) mayPass(now time.Time) bool {
	head := t.queue[0]
	if head.kind == keyInterrupt {
		return true
	}
	if t.s.player != nil && !t.s.player.asking {
		return false
	}
	if head.kind != keyEnter && (t.line != nil || !t.hasWholeLine()) {
		return true
	}
	return t.commandReady(now)
}

// commandReady reports whether the command is ready for a line, or for the end
// of one, or has been waited for long enough.
func (t *typist) commandReady(now time.Time) bool {
	var held time.Duration
	if !t.waiting.IsZero() {
		held = now.Sub(t.waiting)
	}
	quiet := now.Sub(t.s.pace.printed)
	switch m := t.s.mode(); {
	case m.raw && t.line == nil:
		return now.Sub(t.ended) >= settle && (quiet >= settle || held >= settle)
	case m.raw:
		t.line.seenIn(m)
		return !t.line.awaitsEcho() || !t.s.unread() && now.Sub(t.lastKey) >= echoDelay && held >= settle
	case m.silent, t.s.blockedInRead():
		return true
	case t.line != nil && t.line.cleared, t.polls && now.Sub(t.ended) >= settle:
		return true
	case t.s.pace.last.busy:
		return held >= maxPatience
	}
	prompt := t.s.screen.prompt()
	if t.line != nil {
		prompt = t.line.prompt
	}
	return prompt != "" && min(held, quiet) >= promptDelay || min(held, quiet) >= readerDelay || held >= maxPatience
}

func (t *typist) hasWholeLine() bool {
	return slices.ContainsFunc(t.queue, func(k key) bool { return k.kind == keyEnter })
}

// pass sends the head of the queue, and as much after it as needs no decision.
func (t *typist) pass(now time.Time) {
	head := t.queue[0]
	c := t.s.pace.last
	c.mode, c.reading, c.gap = t.s.mode(), t.s.blockedInRead(), now.Sub(t.lastKey)
	if t.line == nil {
		t.s.drain() // a command that is seen reading has printed its prompt, but that may not have been taken yet
		t.line = &line{prompt: t.s.screen.prompt(), cleared: t.hasWholeLine()}
	}
	l := t.line
	if n := len(l.pieces); n == 0 || c.answered != l.pieces[n-1].cue.answered || c.gap >= pause || t.afterEscape() {
		l.pieces = append(l.pieces, entry{kind: kindData, cue: c})
	}
	t.adapt(c.mode)
	t.lastKey, t.waiting = now, time.Time{}

	if head.kind == keyEnter || head.kind == keyInterrupt {
		t.queue, t.end = t.queue[1:], head.data
		t.blind = head.kind == keyEnter && c.mode == mode{} && !c.reading
		t.polls = t.polls && !c.reading
		t.s.send(head.data)
		return
	}
	var data []byte
	for len(t.queue) > 0 && t.queue[0].kind != keyEnter && t.queue[0].kind != keyInterrupt {
		l.add(t.queue[0])
		data, t.queue = append(data, t.queue[0].data...), t.queue[1:]
	}
	t.s.send(data)
}

// afterEscape reports whether the last key was Escape, which a replay must not
// run together with the next.
func (t *typist) afterEscape() bool {
	data := t.line.pieces[len(t.line.pieces)-1].data
	return len(data) > 0 && data[len(data)-1] == escape
}

// keep closes the current line.
func (t *typist) keep(visible bool) {
	for _, e := range t.line.entries(visible, t.end) {
		t.s.cmd.Input.add(e)
	}
	t.line, t.end, t.blind = nil, nil, false
	if t.s.player != nil {
		t.s.player.asking = false
	}
}

// finish closes the last line, if the command read it.
func (t *typist) finish() {
	switch {
	case t.line == nil || t.s.unread():
	case t.end != nil:
		if t.watch(time.Now()); t.line != nil {
			t.keep(t.line.visible())
		}
	case t.line.needsEcho:
		t.keep(t.line.visible() || t.line.isChoice())
	}
}
