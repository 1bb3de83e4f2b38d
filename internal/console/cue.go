package console

import "time"

const (
	// tick is how often a wait looks at what it cannot be told about.
	tick = 2 * time.Millisecond
	// settle is the silence after which a command has finished reacting.
	settle = 30 * time.Millisecond
	// readerPatience is the silence after which a command that is blocked in a
	// read gets its next line, whatever else differs from the recording.
	readerPatience = 250 * time.Millisecond
	// Otherwise a replay that does not see an entry's cue waits twice as long as
	// the recording did, within these bounds.
	minPatience = 2 * time.Second
	maxPatience = 10 * time.Second
)

// A mode is how a terminal treats typing. The zero mode is the usual one.
type mode struct {
	raw    bool // keys are read one by one, not in lines
	silent bool // the terminal does not echo them
}

// A cue is the state that the command was in when a piece of input came.
type cue struct {
	answered int
	busy     bool
	mode     mode
	reading  bool          // it was blocked in a read of its terminal
	prompt   uint16        // a checksum of the last row of output
	gap      time.Duration // since the piece before
}

// A pacer decides when a replay gives the command its next piece of input.
type pacer struct {
	last    cue
	changed time.Time // when a model call last moved, or input was last given
	printed time.Time // when there was last output
	// The calls answered when the last piece was given, in the recording and now.
	wasAt, isAt int
}

// gave notes that the piece recorded at want has been given.
func (p *pacer) gave(want cue, t time.Time) {
	p.wasAt, p.isAt, p.changed = want.answered, p.last.answered, t
}

// observe notes the command's state at time t.
func (p *pacer) observe(now cue, t time.Time) {
	if p.changed.IsZero() || now.busy || p.last.busy || now.answered != p.last.answered {
		p.changed = t
	}
	p.last = now
}

// due reports whether to give the piece recorded at want. That is when the
// command is in the same state again or, as a fork may never be, when nothing
// is in flight and it has gone quiet.
func (p *pacer) due(want cue, t time.Time) bool {
	now := p.last
	idle := t.Sub(p.changed)
	quiet := min(idle, t.Sub(p.printed))
	patience := min(max(2*want.gap, minPatience), maxPatience)
	reached := now.answered >= want.answered
	sameView := now.mode == want.mode && now.prompt == want.prompt
	switch {
	case now.busy:
		return reached && want.busy && now.mode == want.mode
	case now.reading && quiet >= readerPatience:
		return true
	case want.answered > p.wasAt && now.answered == p.isAt, // The last piece's model call is yet to come.
		want.reading && !now.reading, want.prompt != 0 && p.printed.IsZero():
		return quiet >= maxPatience || idle >= 3*maxPatience
	case reached && sameView:
		return quiet >= settle
	case now.mode != want.mode:
		// It may be about to change mode, and throw away what was typed before.
		return idle >= maxPatience
	case reached:
		return quiet >= patience || idle >= 2*patience
	default:
		return quiet >= patience || idle >= 3*maxPatience
	}
}
