package search

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

// version rises with any change to what is indexed, or to how it is packed,
// folded or sifted.
const version = 1

// A header is the data of a store.Part. Its marks show an index that was made
// for other runs, as after a store is put back from a backup.
type header struct {
	// run marks the run, and tip the part's last event.
	run, tip uint64
	// totals marks the run's totals if the part reached its end, and is 0 if not.
	totals uint64
	// places has one for each passage.
	places []place
}

func newHeader(r *store.Summary, last run.Event, places []place) header {
	h := header{run: runMark(r), tip: eventMark(last), places: places}
	if last.Number == r.Events {
		h.totals = totalsMark(r)
	}
	return h
}

// describes reports whether a part that ends with event number last may be r's.
func (h header) describes(r *store.Summary, last int) bool {
	return h.run == runMark(r) && (last < r.Events || last == r.Events && h.totals == totalsMark(r))
}

func runMark(r *store.Summary) uint64 { return mark(r.Metadata.ID, r.Metadata.CreatedAt.UnixNano()) }

func eventMark(e run.Event) uint64 { return mark(e.ID, e.Timestamp) }

func totalsMark(r *store.Summary) uint64 {
	t := &r.Metadata.Totals
	return mark("", int64(t.ModelCalls), int64(t.ToolCalls), t.Input(), t.OutputTokens, t.DurationMS)
}

func mark(text string, numbers ...int64) uint64 {
	b := []byte(text)
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	h := fnv.New64a()
	_, _ = h.Write(b) // never fails
	return h.Sum64()
}

// encode writes the version, the marks, and for each place its event, repeats
// and ids. Numbers and lengths are unsigned varints.
func (h header) encode() (b []byte) {
	for _, n := range []uint64{version, h.run, h.tip, h.totals} {
		b = binary.AppendUvarint(b, n)
	}
	for _, p := range h.places {
		for _, n := range []int{p.event, p.repeats, len(p.ids)} {
			b = binary.AppendUvarint(b, uint64(n))
		}
		b = append(b, p.ids...)
	}
	return b
}

func decodeHeader(data []byte) (h header, err error) {
	number := func() uint64 {
		v, n := binary.Uvarint(data)
		if n <= 0 {
			data, err = nil, errUnreadable
			return 0
		}
		data = data[n:]
		return v
	}
	if v := number(); v != version {
		return header{}, fmt.Errorf("%w: it is of version %d", store.ErrBadIndex, v)
	}
	h.run, h.tip, h.totals = number(), number(), number()
	for len(data) > 0 {
		event, repeats, length := number(), number(), number()
		if length > uint64(len(data)) || repeats > passageSize {
			return header{}, errUnreadable
		}
		h.places, data = append(h.places, place{int(event), string(data[:length]), int(repeats)}), data[length:]
	}
	return h, err
}
