package console

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// MaxInput is the most that an Input keeps, in encoded bytes. The command
// still gets whatever comes after.
const MaxInput = 32 << 20

// The encoded form is the magic, a version byte, and then entries. An entry is
// six unsigned varints (kind, flags, answered, prompt, gap in milliseconds,
// length) and that many bytes of data. It only ever grows at its end.
const (
	magic         = "retake-input"
	formatVersion = 1
	entryFields   = 6
)

type kind uint8

const (
	kindTerminal  kind = iota + 1 // first, if at all; data is an encoded layout
	kindData                      // data was read
	kindWithheld                  // a line was not kept; data is the key that ended it
	kindEnd                       // a pipe was closed
	kindTruncated                 // MaxInput was reached
)

const (
	flagRaw = 1 << iota
	flagSilent
	flagBusy
	flagReading
)

// An entry is one piece of input, with the moment at which it came.
type entry struct {
	kind kind
	cue  cue
	data []byte
}

// A layout describes the terminal that a command was recorded on.
type layout struct {
	rows, columns  uint16
	stdout, stderr bool // whether they went to it
}

const layoutSize = 5

func (l layout) encode() []byte {
	b := binary.BigEndian.AppendUint16(nil, l.rows)
	b = binary.BigEndian.AppendUint16(b, l.columns)
	return append(b, bit(l.stdout, 1)|bit(l.stderr, 2))
}

func decodeLayout(b []byte) layout {
	return layout{
		rows: binary.BigEndian.Uint16(b), columns: binary.BigEndian.Uint16(b[2:]),
		stdout: b[4]&1 != 0, stderr: b[4]&2 != 0,
	}
}

func bit(set bool, value byte) byte {
	if set {
		return value
	}
	return 0
}

// An Input is what a command read from stdin. The zero value is empty and
// ready for use, and an Input is safe for concurrent use.
type Input struct {
	mu        sync.Mutex
	encoded   []byte
	truncated bool
	// catchUp, if set, adds what the command has read since it was last called.
	catchUp func()
}

// Encode returns the input in the form that [DecodeInput] reads, or nil if
// there is nothing to keep. Each result is a prefix of all later ones, and
// must not be changed.
func (in *Input) Encode() []byte {
	in.mu.Lock()
	catchUp := in.catchUp
	in.mu.Unlock()
	if catchUp != nil {
		catchUp()
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clip(in.encoded)
}

// Version changes whenever the result of Encode does. It is 0 while that is nil.
func (in *Input) Version() int { return len(in.Encode()) }

// Truncated reports whether the command read more than [MaxInput] allows.
func (in *Input) Truncated() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.truncated
}

// Withheld counts the typed lines that were not kept.
func (in *Input) Withheld() int {
	n := 0
	for _, e := range in.entries() {
		if e.kind == kindWithheld {
			n++
		}
	}
	return n
}

// DecodeInput reads the result of [Input.Encode]. No bytes are an empty Input.
func DecodeInput(b []byte) (*Input, error) {
	entries, err := decodeEntries(b)
	if err != nil {
		return nil, fmt.Errorf("read recorded input: %w", err)
	}
	return &Input{
		encoded:   append([]byte(nil), b...),
		truncated: len(entries) > 0 && entries[len(entries)-1].kind == kindTruncated,
	}, nil
}

func (in *Input) setCatchUp(f func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.catchUp = f
}

func (in *Input) add(e entry) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.truncated {
		return
	}
	if in.encoded == nil {
		in.encoded = append([]byte(magic), formatVersion)
	}
	room := MaxInput - len(in.encoded) - 2*entryFields*binary.MaxVarintLen32
	if len(e.data) > room || e.kind == kindTruncated {
		if e.kind == kindData && room > 0 {
			in.encoded = appendEntry(in.encoded, entry{kindData, e.cue, e.data[:room]})
		}
		e, in.truncated = entry{kind: kindTruncated}, true
	}
	in.encoded = appendEntry(in.encoded, e)
}

// entries returns what is kept so far.
func (in *Input) entries() []entry {
	entries, _ := decodeEntries(in.Encode()) // It was written by add, or checked by DecodeInput.
	return entries
}

// script returns the entries to replay, and the terminal they were typed at, if any.
func (in *Input) script() ([]entry, *layout) {
	entries := in.entries()
	if len(entries) == 0 || entries[0].kind != kindTerminal {
		return entries, nil
	}
	return entries[1:], new(decodeLayout(entries[0].data))
}

func appendEntry(b []byte, e entry) []byte {
	flags := bit(e.cue.mode.raw, flagRaw) | bit(e.cue.mode.silent, flagSilent) |
		bit(e.cue.busy, flagBusy) | bit(e.cue.reading, flagReading)
	for _, n := range [entryFields]int64{
		int64(e.kind), int64(flags), int64(e.cue.answered), int64(e.cue.prompt), e.cue.gap.Milliseconds(), int64(len(e.data)),
	} {
		b = binary.AppendUvarint(b, uint64(min(max(n, 0), math.MaxInt32)))
	}
	return append(b, e.data...)
}

func decodeEntries(b []byte) ([]entry, error) {
	if len(b) == 0 {
		return nil, nil
	}
	rest, ok := bytes.CutPrefix(b, []byte(magic))
	switch {
	case !ok || len(rest) == 0:
		return nil, errors.New("it is not in Retake's format")
	case rest[0] != formatVersion:
		return nil, fmt.Errorf("it has format %d and this Retake reads format %d; upgrade Retake", rest[0], formatVersion)
	case len(b) > MaxInput:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxInput>>20)
	}
	var entries []entry
	for rest = rest[1:]; len(rest) > 0; {
		e, after, ok := decodeEntry(rest)
		if !ok || e.kind == kindTerminal && (len(entries) > 0 || len(e.data) != layoutSize) {
			return nil, fmt.Errorf("it is damaged at byte %d", len(b)-len(rest))
		}
		entries, rest = append(entries, e), after
	}
	return entries, nil
}

func decodeEntry(b []byte) (e entry, rest []byte, ok bool) {
	var fields [entryFields]int
	for i := range fields {
		v, n := binary.Uvarint(b)
		if n <= 0 || v > math.MaxInt32 {
			return entry{}, nil, false
		}
		fields[i], b = int(v), b[n:]
	}
	k, flags, answered, prompt, gap, size := fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]
	if k < int(kindTerminal) || k > int(kindTruncated) || prompt > math.MaxUint16 || size > len(b) {
		return entry{}, nil, false
	}
	c := cue{
		answered: answered, busy: flags&flagBusy != 0, reading: flags&flagReading != 0,
		mode:   mode{raw: flags&flagRaw != 0, silent: flags&flagSilent != 0},
		prompt: uint16(prompt), gap: time.Duration(gap) * time.Millisecond,
	}
	return entry{kind(k), c, b[:size:size]}, b[size:], true
}
