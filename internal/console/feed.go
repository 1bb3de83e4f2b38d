package console

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const chunkSize = 32 << 10

// A feed gives a command its input through a pipe, and keeps the part that the
// command takes out of it.
type feed struct {
	cmd     Command
	r, w    *os.File // r stays open, to ask how much is left in the pipe
	start   int64    // the offset at which stdin began, or -1 if it is not a file
	done    chan struct{}
	stopped chan struct{}
	writing sync.Mutex // held across a write and its accounting

	mu            sync.Mutex
	pending       []entry // offered, and not yet known to be read
	written, read int64
	last          time.Time
	ended         bool
}

// startFeed begins to fill the pipe, whose end for the command is f.r. The
// caller must call finish.
func startFeed(cmd Command) (*feed, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("make a pipe for stdin: %w", err)
	}
	f := &feed{cmd: cmd, r: r, w: w, start: -1, done: make(chan struct{}), stopped: make(chan struct{}), last: time.Now()}
	if file, ok := cmd.Stdin.(*os.File); ok && cmd.Replay == nil && isKind(file, 0) {
		if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
			f.start = offset
		}
	}
	cmd.Input.setCatchUp(f.catchUp)
	go f.run()
	return f, nil
}

// needsFeed reports whether there is input to record or replay. There is none
// from a device.
func needsFeed(cmd Command) bool {
	file, isFile := cmd.Stdin.(*os.File)
	return cmd.Replay != nil || cmd.Stdin != nil && (!isFile || !isKind(file, os.ModeDevice|os.ModeCharDevice))
}

func isKind(f *os.File, kind os.FileMode) bool {
	info, err := f.Stat()
	return err == nil && info.Mode().Type() == kind
}

// run fills the pipe until the source or the command ends.
func (f *feed) run() {
	defer close(f.stopped)
	defer f.w.Close()
	if f.cmd.Replay != nil {
		f.replay()
	} else {
		f.copy()
	}
}

func (f *feed) copy() {
	buf := make([]byte, chunkSize)
	for awaitInput(f.cmd.Stdin, f.done) {
		n, err := f.cmd.Stdin.Read(buf)
		if n > 0 && !f.give(entry{kindData, f.now(), bytes.Clone(buf[:n])}) {
			return
		}
		if err != nil {
			f.give(entry{kind: kindEnd, cue: f.now()})
			return
		}
	}
}

func (f *feed) replay() {
	var pace pacer
	entries, _ := f.cmd.Replay.script()
	for _, e := range entries {
		for {
			pace.observe(f.now(), time.Now())
			if e.cue.answered <= pace.wasAt || pace.due(e.cue, time.Now()) {
				break
			}
			select {
			case <-f.done:
				return
			case <-time.After(tick):
			}
		}
		pace.gave(e.cue, time.Now())
		e.cue.answered, e.cue.busy = f.cmd.Progress()
		if !f.give(e) {
			return
		}
	}
}

func (f *feed) now() cue {
	answered, busy := f.cmd.Progress()
	f.mu.Lock()
	defer f.mu.Unlock()
	return cue{answered: answered, busy: busy, gap: time.Since(f.last)}
}

// give writes an entry to the pipe, and reports whether more is wanted.
func (f *feed) give(e entry) bool {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.mu.Lock()
	f.pending = append(f.pending, e)
	f.last = time.Now()
	f.mu.Unlock()

	err := writeCounted(f.w, e.data, &f.mu, &f.written)
	f.catchUp()
	return err == nil
}

// catchUp moves what has left the pipe into the Input.
func (f *feed) catchUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return
	}
	taken := f.written - unreadInPipe(f.r)
	for len(f.pending) > 0 {
		e := &f.pending[0]
		if n := int(max(taken-f.read, 0)); n < len(e.data) {
			if n > 0 {
				f.cmd.Input.add(entry{e.kind, e.cue, e.data[:n]})
				e.data, f.read = e.data[n:], taken
			}
			return
		}
		f.read += int64(len(e.data))
		if f.read > 0 {
			f.cmd.Input.add(*e)
		}
		f.ended = e.kind == kindEnd
		f.pending = f.pending[1:]
	}
}

// finish stops the feed once the command has ended. It does not wait for a
// source that has nothing to say.
func (f *feed) finish() {
	close(f.done)
	interruptPipe(f.r, f.w)
	if f.start >= 0 {
		<-f.stopped
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	f.catchUp()
	f.cmd.Input.setCatchUp(nil)
	end := f.now()

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.read > 0 && !f.ended {
		// The command never saw the end of its input, so a replay must not
		// show it that any sooner.
		if len(f.pending) > 0 && f.pending[len(f.pending)-1].kind == kindEnd {
			end = f.pending[len(f.pending)-1].cue
		}
		f.cmd.Input.add(entry{kind: kindEnd, cue: end})
	}
	f.ended = true
	_ = f.r.Close()
	if f.start >= 0 {
		_, _ = f.cmd.Stdin.(*os.File).Seek(f.start+f.read, io.SeekStart) // Leave the rest to the next reader.
	}
}
