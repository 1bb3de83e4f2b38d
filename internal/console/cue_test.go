package console

import (
	"testing"
	"time"
)

func TestPacer(t *testing.T) {
	// The last line was typed after 2 calls, and this one after 4.
	want := cue{answered: 4, prompt: 1, gap: 3 * time.Second}
	for name, c := range map[string]struct {
		gaveAt int
		now    cue
		wait   time.Duration // 0 for never
	}{
		"the same state":              {2, cue{answered: 4, prompt: 1}, settle},
		"another prompt":              {2, cue{answered: 4, prompt: 2}, 2 * want.gap},
		"a fork with fewer calls":     {2, cue{answered: 3, prompt: 1}, 2 * want.gap},
		"a blocked read":              {2, cue{answered: 3, prompt: 2, reading: true}, readerPatience},
		"a call in flight":            {2, cue{answered: 4, prompt: 1, busy: true}, 0},
		"another mode":                {2, cue{answered: 4, prompt: 1, mode: mode{raw: true}}, maxPatience},
		"the last line is unanswered": {2, cue{answered: 2, prompt: 1}, maxPatience},
		"so too in a longer fork":     {9, cue{answered: 9, prompt: 1}, maxPatience},
	} {
		start := time.Unix(1, 0)
		p := pacer{last: cue{answered: c.gaveAt}, printed: start}
		p.gave(cue{answered: 2}, start)
		p.observe(c.now, start)
		if c.wait == 0 {
			if p.due(want, start.Add(time.Hour)) {
				t.Errorf("%s: due", name)
			}
		} else if p.due(want, start.Add(c.wait-1)) || !p.due(want, start.Add(c.wait)) {
			t.Errorf("%s: not due after just %v", name, c.wait)
		}
	}
}
