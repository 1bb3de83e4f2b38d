//go:build unix

package console

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// idleTick is how often a session that waits for nothing looks around.
const idleTick = 100 * time.Millisecond

// A ptySession serves the pseudo-terminal that a command runs on. One
// goroutine relays output and keys, so that it sees them in order.
type ptySession struct {
	cmd           Command
	master, slave *os.File
	masterFD      int
	probeFD       int // the slave again, not blocking, to ask about its state
	out           io.Writer
	window        *os.File // the terminal whose size it takes, if any
	wake, woken   *os.File // a pipe; finish closes wake
	done          chan struct{}

	mu        sync.Mutex
	keyboard  keyboard
	suspended bool
	unsent    []byte // for the command, once its terminal has room
	screen    screen
	pace      pacer
	typist    typist
	player    *player // nil unless a replay is going on
}

func startPTY(cmd Command, l layout) (*ptySession, error) {
	s := &ptySession{cmd: cmd, probeFD: -1, out: io.Discard, keyboard: keyboard{fd: -1}, done: make(chan struct{})}
	if err := s.open(); err != nil {
		s.close()
		return nil, fmt.Errorf("open a pseudo-terminal: %w", err)
	}
	if stdin := terminalOf(cmd.Stdin); stdin != nil {
		s.keyboard.fd, s.out, s.window = int(stdin.Fd()), stdin, stdin
	}
	if l.stdout {
		s.out = cmd.Stdout
	} else if l.stderr {
		s.out = cmd.Stderr
	}
	if s.out == nil {
		s.out = io.Discard
	}
	if out := terminalOf(s.out); out != nil {
		s.window = out
	}

	s.keyboard.acquire()
	if s.keyboard.saved != nil {
		_ = unix.IoctlSetTermios(s.probeFD, ioctlSetTermios, s.keyboard.saved) // Or the defaults serve.
	}
	_ = unix.IoctlSetWinsize(s.masterFD, unix.TIOCSWINSZ, &unix.Winsize{Row: l.rows, Col: l.columns})
	s.resize()
	if size, err := unix.IoctlGetWinsize(s.masterFD, unix.TIOCGWINSZ); err == nil {
		l.rows, l.columns = size.Row, size.Col
	}
	cmd.Input.add(entry{kind: kindTerminal, data: l.encode()})

	s.typist = typist{s: s, lastKey: time.Now()}
	if cmd.Replay != nil {
		entries, _ := cmd.Replay.script()
		s.player = &player{s: s, entries: entries}
	}
	go s.serve()
	return s, nil
}

func (s *ptySession) open() (err error) {
	if s.master, s.slave, err = pty.Open(); err != nil {
		return err
	}
	if s.woken, s.wake, err = os.Pipe(); err != nil {
		return err
	}
	if s.probeFD, err = unix.Open(s.slave.Name(), unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	s.masterFD = int(s.master.Fd())
	return unix.SetNonblock(s.masterFD, true)
}

func (s *ptySession) close() {
	for _, f := range []*os.File{s.master, s.slave, s.wake, s.woken} {
		_ = f.Close()
	}
	_ = unix.Close(s.probeFD)
}

func (s *ptySession) serve() {
	defer close(s.done)
	buf := make([]byte, chunkSize)
	woken := readable(int(s.woken.Fd()))
	for {
		wait, master, keys := s.step()
		events := poll(int(wait.Milliseconds()), master, keys, woken)
		if events[2] != 0 {
			return
		}
		s.mu.Lock()
		s.relayOutput(buf)
		if events[1] != 0 && s.keyboard.saved != nil {
			s.readKeys(buf)
		}
		s.mu.Unlock()
	}
}

// step gives the command the input that is due, and says what to wait for next.
func (s *ptySession) step() (wait time.Duration, master, keys unix.PollFd) {
	answered, busy := s.cmd.Progress()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keyboard.saved == nil && !s.suspended {
		s.keyboard.acquire() // A shell brings a running job to the foreground without a signal.
	}
	now := time.Now()
	s.pace.observe(cue{answered: answered, busy: busy, mode: s.mode(), reading: s.blockedInRead(), prompt: s.screen.checksum()}, now)
	s.flush()
	wait = idleTick
	if s.player != nil && s.player.step(now) {
		wait = tick
	}
	if s.typist.step(now) {
		wait = tick
	}
	master, keys = readable(s.masterFD), readable(-1)
	if len(s.unsent) > 0 {
		master.Events |= unix.POLLOUT
	}
	if s.keyboard.saved != nil {
		keys = readable(s.keyboard.fd)
	}
	return wait, master, keys
}

// relayOutput shows one chunk of output, and returns its size.
func (s *ptySession) relayOutput(buf []byte) int {
	n, _ := unix.Read(s.masterFD, buf)
	if n <= 0 {
		return 0
	}
	text, answers := s.screen.write(buf[:n])
	s.typist.printed(text)
	display(s.out, buf[:n])
	s.pace.printed = time.Now()
	if s.keyboard.saved == nil || terminalOf(s.out) == nil {
		if s.mode().raw { // Only then is the command waiting for them.
			s.send(answers)
		}
	}
	return n
}

func (s *ptySession) drain() {
	buf := make([]byte, chunkSize)
	for total := 0; total < maxDrain; {
		n := s.relayOutput(buf)
		if n == 0 {
			return
		}
		total += n
	}
}

func (s *ptySession) readKeys(buf []byte) {
	n, err := unix.Read(s.keyboard.fd, buf)
	switch {
	case n > 0:
		s.typist.receive(buf[:n], time.Now())
	case !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR):
		// The terminal is gone, so the command's input is at its end.
		s.keyboard.release()
		s.keyboard.fd = -1
		if s.player == nil {
			s.player = &player{s: s}
		}
	}
}

// send types b at the command's terminal.
func (s *ptySession) send(b []byte) {
	s.unsent = append(s.unsent, b...)
	s.flush()
}

func (s *ptySession) flush() {
	if len(s.unsent) > 0 {
		n, _ := unix.Write(s.masterFD, s.unsent)
		s.unsent = s.unsent[max(n, 0):]
	}
}

func (s *ptySession) mode() mode {
	t, err := unix.IoctlGetTermios(s.probeFD, ioctlGetTermios)
	if err != nil {
		return mode{silent: true}
	}
	return mode{raw: t.Lflag&unix.ICANON == 0, silent: t.Lflag&unix.ECHO == 0}
}

// unread reports whether there is input that the command could read and has not.
func (s *ptySession) unread() bool {
	return len(s.unsent) > 0 || poll(0, readable(s.probeFD))[0]&unix.POLLIN != 0
}

// unreadBytes counts that input.
func (s *ptySession) unreadBytes() int {
	if !s.unread() {
		return 0
	}
	n, _ := unix.IoctlGetInt(s.probeFD, ioctlUnread)
	return n + len(s.unsent)
}

// blockedInRead reports whether a process is known to be waiting in a read of
// the terminal. On Linux such a one holds a lock that even an empty read needs.
func (s *ptySession) blockedInRead() bool {
	_, err := unix.Read(s.probeFD, nil)
	return errors.Is(err, syscall.EAGAIN)
}

// resize gives the pseudo-terminal the size of the user's window.
func (s *ptySession) resize() {
	if s.window == nil {
		return
	}
	if size, err := unix.IoctlGetWinsize(int(s.window.Fd()), unix.TIOCGWINSZ); err == nil {
		_ = unix.IoctlSetWinsize(s.masterFD, unix.TIOCSWINSZ, size)
	}
}

// suspend hands the user's terminal back until resume.
func (s *ptySession) suspend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drain()
	s.keyboard.release()
	s.suspended = true
}

func (s *ptySession) resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.suspended = false
	s.keyboard.acquire()
	s.resize()
}

// finish ends the session once the command has ended.
func (s *ptySession) finish() {
	_ = s.wake.Close()
	<-s.done
	s.drain()
	s.typist.finish()
	s.keyboard.release()
	s.close()
}
