//go:build unix

package console

import (
	"bytes"
	"time"
)

const (
	// enterDelay separates Enter from its line in raw mode. Full-screen agents
	// take an Enter that comes sooner for part of a paste.
	enterDelay = 150 * time.Millisecond
	// endDelay is the silence after which a replay that is used up types Ctrl-D,
	// and endRepeat the time between repeats.
	endDelay  = 2 * time.Second
	endRepeat = 300 * time.Millisecond
)

// A player types recorded input at a command's terminal.
type player struct {
	s       *ptySession
	entries []entry
	enter   []byte // the end of the last entry, still to be typed
	asking  bool   // the user is typing a line that was withheld
	sent    time.Time
	ends    int // how often Ctrl-D has been typed
}

// live reports whether there is a user to type what the recording lacks.
func (p *player) live() bool { return p.s.cmd.Continue && p.s.keyboard.fd >= 0 }

// yields reports whether the next line is the user's to type.
func (p *player) yields() bool {
	return p.live() && (p.asking || len(p.entries) == 0 || p.entries[0].kind == kindWithheld)
}

// step types what is due, and reports whether more is to come.
func (p *player) step(now time.Time) bool {
	s := p.s
	live := p.live()
	switch {
	case p.asking && live:
		return false
	case p.enter != nil:
		if !s.unread() && now.Sub(p.sent) >= enterDelay {
			p.send(p.enter, now)
			p.enter = nil
		}
	case len(p.entries) > 0:
		// A command that never reads can still be interrupted.
		e := p.entries[0]
		if (!s.unread() || bytes.IndexByte(e.data, ctrlC) >= 0) && s.pace.due(e.cue, now) {
			p.entries = p.entries[1:]
			s.pace.gave(e.cue, now)
			p.play(e, live, now)
		}
	case live:
		s.player = nil
	default:
		p.end(now)
		return false
	}
	return true
}

func (p *player) play(e entry, live bool, now time.Time) {
	if e.kind == kindWithheld && live {
		p.asking = true
		return
	}
	gap := e.cue.gap
	e.cue = p.s.pace.last
	e.cue.gap = gap
	p.s.cmd.Input.add(e)

	data := e.data
	if e.kind == kindWithheld {
		data = append([]byte(Placeholder), data...)
	}
	if e.cue.mode.raw {
		if at := lastKey(data); at > 0 {
			data, p.enter = data[:at], data[at:]
		}
	}
	p.send(data, now)
}

// lastKey returns the offset of the key that ends a line, or 0 if none does.
func lastKey(data []byte) int {
	for at := 0; ; {
		k, ok := scanKey(data[at:])
		if !ok {
			return 0
		}
		if at+len(k.data) == len(data) && (k.kind == keyEnter || k.kind == keyInterrupt) {
			return at
		}
		at += len(k.data)
	}
}

func (p *player) send(data []byte, now time.Time) {
	p.s.send(data)
	p.sent, p.s.pace.changed = now, now
}

// end types Ctrl-D at a command that seems to wait for more than there is.
func (p *player) end(now time.Time) {
	s := p.s
	idle := now.Sub(s.pace.changed)
	quiet := min(idle, now.Sub(s.pace.printed))
	waits := s.pace.last.reading && !s.pace.last.mode.raw && quiet >= settle ||
		quiet >= endDelay || idle >= 3*maxPatience ||
		p.ends%2 == 1 && idle >= endRepeat // Some ask for it twice.
	if waits && !s.unread() {
		p.ends++
		p.send([]byte{ctrlD}, now)
	}
}
