package store

import (
	"bytes"
	"context"
	"errors"

	"github.com/retake/retake/internal/run"
)

// headLength is how much of an event's blob holds its type and an id of any usual length.
const headLength = 128

// Number returns the number of the first event with this id, from the one
// numbered from on, or 0. Of other events it rebuilds only the first bytes.
func (l *Log) Number(ctx context.Context, id string, from int) (number int, err error) {
	var quoted bytes.Buffer
	if err := writeLine(&quoted, id); err != nil {
		return 0, err
	}
	want := bytes.TrimSuffix(quoted.Bytes(), []byte("\n"))
	found := errors.New("found")
	heads := map[run.Hash][]byte{}
	err = l.each(ctx, from, l.Len-from+1, func(n int, p Packed) error {
		link, err := l.reader.unpack(p)
		if err != nil {
			return err
		}
		head := link.content
		if link.delta != nil {
			head = link.delta.Start(heads[link.base], headLength)
		}
		if mayHaveID(head, want) {
			if head, err = l.reader.content(ctx, p); err != nil {
				return err
			}
			if e, err := decodeNumbered(head, n); err != nil {
				return err
			} else if e.ID == id {
				number = n
				return found
			}
		}
		heads[p.Hash] = bytes.Clone(head[:min(len(head), headLength)])
		return nil
	})
	if number > 0 {
		return number, nil
	}
	return 0, err
}

// mayHaveID reports whether an event whose blob starts with head can have an id, given as JSON.
func mayHaveID(head, id []byte) bool {
	_, rest, ok := bytes.Cut(head[:min(len(head), headLength)], []byte(`,"id":`))
	return !ok || bytes.HasPrefix(rest, id) || bytes.HasPrefix(id, rest)
}
